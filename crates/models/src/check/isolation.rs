//! Runs a GPU's checks in a child process. An illegal address ends all CUDA work in its process, so a check that made
//! one in this process would leave nothing to fall back to.

use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use serde::{Deserialize, Serialize};

use super::{Check, Scope};
use crate::{Device, DeviceRequest, Error, ExecutorKind, Hardware, Precision, Result};

/// The first argument with which the [check program](set_check_program) is started. The second is the request.
pub const CHECK_COMMAND: &str = "self-check";
/// The line with which a child says that it has opened the GPU. A crash after it is the executor's fault.
const STARTED: &str = "checking";

static PROGRAM: OnceLock<Vec<String>> = OnceLock::new();

/// Names the program, with any arguments, that checks GPUs on behalf of this process. Only the first call counts.
///
/// Given [`CHECK_COMMAND`] and a request, it must call [`answer_check_request`], as `lungaug` does. With
/// no program named, checks run in this process, and a check that crashes the GPU's context is an error.
pub fn set_check_program(program: Vec<String>) {
    PROGRAM.get_or_init(|| program);
}

#[derive(Serialize, Deserialize)]
struct Request {
    gpu: Option<usize>,
    executor: ExecutorKind,
    precision: Precision,
    scope: Scope,
}

/// Runs the checks that another process has requested, and prints the answer.
pub fn answer_check_request(request: &str) -> Result<()> {
    let Request { gpu, executor, precision, scope } =
        serde_json::from_str(request).map_err(|error| Error::setting(format!("this is no check request: {error}")))?;
    let request = DeviceRequest { device: Device::Cuda(gpu), executor: Some(executor), precision: Some(precision) };
    let hardware = Hardware::candidates(request)?.swap_remove(0);
    let print = |line: &str| writeln!(std::io::stdout(), "{line}").map_err(|error| Error::data(error.to_string()));
    print(STARTED)?;
    print(&serde_json::to_string(&hardware.check_in_this_process(&scope)).expect("checks are plain data"))
}

pub fn check(hardware: &Hardware, scope: &Scope) -> Vec<Check> {
    let in_child = match (hardware.device(), PROGRAM.get()) {
        (Device::Cuda(gpu), Some(program)) => {
            // The child needs as much memory as this process may have kept from an earlier training.
            #[cfg(feature = "cuda")]
            let _ = lungaug_cuda::release_unused_memory(&hardware.device);
            let Hardware { executor, precision, .. } = *hardware;
            check_in_child(program, &Request { gpu, executor, precision, scope: scope.clone() })
        }
        _ => None,
    };
    in_child.unwrap_or_else(|| hardware.check_in_this_process(scope))
}

/// `None` if the child cannot start or cannot open the GPU, as when that takes only one process at a time.
fn check_in_child(program: &[String], request: &Request) -> Option<Vec<Check>> {
    let (executable, arguments) = program.split_first()?;
    let request = serde_json::to_string(request).expect("a request is plain data");
    let mut command = Command::new(executable);
    let output = command.args(arguments).args([CHECK_COMMAND, &request]).stdin(Stdio::null()).output().ok()?;
    let stdout = String::from_utf8_lossy(&output.stdout);
    // Libraries may log to the same stream.
    let mut lines = stdout.lines();
    lines.find(|line| *line == STARTED)?;
    lines.find_map(|line| serde_json::from_str(line).ok()).or_else(|| {
        let stderr = String::from_utf8_lossy(&output.stderr);
        let messages: Vec<&str> = stderr.lines().filter(|line| !line.is_empty()).take(2).collect();
        let cause = format!("the check crashed with {}: {}", output.status, messages.join(" "));
        Some(vec![Check::failed("process", cause.trim_end_matches([':', ' ']))])
    })
}

/// The empty folder in the user's cache that exists if this version has passed these checks on such hardware.
pub fn marker_of_pass(hardware: &Hardware, scope: &Scope) -> Option<PathBuf> {
    let stated = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
    let cache = stated.or_else(|| Some(std::env::home_dir()?.join(".cache")))?;
    let checked = format!("{} {} {} {scope:?}", env!("CARGO_PKG_VERSION"), hardware.name, hardware.executor_label());
    #[cfg(feature = "cuda")]
    let checked = checked + &lungaug_cuda::software_identity();
    Some(cache.join(format!("lungaug/passed-checks/{:016x}", xxhash_rust::xxh3::xxh3_64(checked.as_bytes()))))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    fn check_with_script(script: &str) -> Option<Vec<Check>> {
        let request = Request {
            gpu: None,
            executor: ExecutorKind::Tuned,
            precision: Precision::Bf16,
            scope: Scope::SmallNetworks,
        };
        check_in_child(&["sh".into(), "-c".into(), script.into()], &request)
    }

    #[test]
    fn a_child_that_crashes_fails_its_check() {
        let checks = check_with_script("echo checking; echo illegal address >&2; kill -KILL $$").unwrap();
        assert!(!checks[0].passed);
        assert!(checks[0].clone().cause().ends_with("(SIGKILL): illegal address"), "{checks:?}");
    }

    #[test]
    fn a_child_that_never_opens_the_gpu_gives_no_verdict() {
        assert!(check_with_script("echo No module named lungaug >&2; exit 1").is_none());
    }

    #[test]
    fn the_answer_is_found_among_log_lines() {
        let script = r#"echo a log; echo checking; echo another; echo '[{"operation":"sum","passed":true}]'"#;
        assert!(check_with_script(script).unwrap()[0].passed);
    }
}
