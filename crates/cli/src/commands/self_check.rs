use std::io::Write;

/// Check a GPU on behalf of another lungaug process
#[derive(clap::Args)]
pub struct SelfCheck {
    request: String,
}

impl SelfCheck {
    pub fn run(self) -> anyhow::Result<()> {
        let answer = lungaug::models::answer_check_request(&self.request)?;
        Ok(writeln!(std::io::stdout(), "{answer}")?)
    }
}
