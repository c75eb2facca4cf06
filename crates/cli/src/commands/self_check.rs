/// Check a GPU on behalf of another lungaug process
#[derive(clap::Args)]
pub struct SelfCheck {
    request: String,
}

impl SelfCheck {
    pub fn run(self) -> anyhow::Result<()> {
        Ok(lungaug::models::answer_check_request(&self.request)?)
    }
}
