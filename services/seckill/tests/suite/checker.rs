//! `seckill check`, on seckill itself, on the course's services, and on services that are unlike those.

use std::process::Command;

use harness::{Ran, eventually};
use serde_json::Value;
use tempfile::TempDir;

const STAGES: [&str; 8] =
    ["sells", "oversell", "limit", "retries", "crash", "lost-reply", "redis-loss", "speed"];
const COURSE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../course/python");
const FLAWED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/flawed_service.py");

fn checker(folder: &TempDir, flags: &[&str], service: &[&str]) -> Command {
    let mut command = Command::new(crate::binary());
    command.current_dir(COURSE).env("TMPDIR", folder.path()).env("PYTHONDONTWRITEBYTECODE", "1");
    command.arg("check").args(flags).arg("--").args(service);
    command
}

/// The stage that failed, with its report.
async fn first_failure(flags: &[&str], service: &[&str]) -> Option<(String, String)> {
    let ran =
        Ran::of(checker(&TempDir::new().unwrap(), &[flags, &["--json"]].concat(), service)).await;
    let results: Value = serde_json::from_str(&ran.output).expect(&ran.errors);
    let last = results["stages"].as_array().unwrap().last().unwrap();
    assert_eq!(last["passed"], ran.succeeded);
    (!ran.succeeded)
        .then(|| (last["name"].as_str().unwrap().into(), last["detail"].as_str().unwrap().into()))
}

async fn fails_at(stage: &str, flags: &[&str], service: &[&str]) -> String {
    let (failed, report) =
        first_failure(flags, service).await.unwrap_or_else(|| panic!("{service:?} passed"));
    assert_eq!(failed, stage, "{service:?}: {report}");
    report
}

#[tokio::test]
async fn seckill_passes_every_stage() {
    assert_eq!(first_failure(&[], &[crate::binary().to_str().unwrap(), "serve"]).await, None);
}

#[tokio::test]
async fn the_last_solution_passes_every_stage() {
    assert_eq!(first_failure(&[], &["python3", "solutions/speed.py"]).await, None);
}

#[tokio::test]
async fn each_solution_passes_its_stage_and_fails_the_next() {
    for stages in STAGES[1..7].windows(2) {
        let solution = ["python3", &format!("solutions/{}.py", stages[0].replace('-', "_"))];
        assert_eq!(first_failure(&["--stage", stages[0]], &solution).await, None);
        fails_at(stages[1], &["--stage", stages[1]], &solution).await;
    }
    assert_eq!(
        first_failure(&["--stage", "redis-loss"], &["python3", "solutions/redis_loss.py"]).await,
        None
    );
}

#[tokio::test]
async fn both_starters_sell_and_then_oversell_with_a_proof_and_a_page() {
    let rust = crate::binary().with_file_name("examples/starter");
    fails_at("oversell", &[], &[rust.to_str().unwrap()]).await;
    let folder = TempDir::new().unwrap();
    let page = folder.path().join("page.html");
    let service = ["sh", "-c", "echo '<b>hello</b>'; python3 starter.py"];
    let report = fails_at("oversell", &["--page", page.to_str().unwrap()], &service).await;
    assert!(
        ["Never oversold", "<b>hello</b>", "seckill lab oversell"]
            .iter()
            .all(|text| report.contains(text)),
        "{report}"
    );
    assert_eq!(report.matches("-> 202").count(), 2, "{report}");
    let page = std::fs::read_to_string(page).unwrap();
    assert!(page.matches("<rect").count() == 2 && page.contains("&lt;b&gt;hello"));
}

#[tokio::test]
async fn one_bug_fails_its_own_stage_whatever_else_the_service_does() {
    for (at, stage) in STAGES[..7].iter().enumerate() {
        let (store, habit) = (["sqlite", "postgres"][at % 2], ["slow", "closes", "busy"][at % 3]);
        let report =
            fails_at(stage, &["--stage", stage], &["python3", FLAWED, store, stage, habit]).await;
        assert!(report.contains("Broken promise"), "{report}");
    }
}

#[tokio::test]
async fn a_service_that_does_not_start_or_talks_nonsense_gets_a_plain_message() {
    assert!(fails_at("sells", &[], &["no-such-program"]).await.contains("not found"));
    assert!(
        fails_at("sells", &[], &["python3", "-c", "import missing"])
            .await
            .contains("No module named")
    );
    let answers_200 = "import web\nclass Shop:\n  def create_sale(*_): pass\n  def orders(*_): return []\n  def buy(*_): return 200, {'ok': 1}\nweb.serve(Shop())";
    let report = fails_at("sells", &[], &["python3", "-c", answers_200]).await;
    assert!(report.contains("must get 202") && report.contains(r#"200 {"ok": 1}"#), "{report}");
}

#[tokio::test]
async fn nothing_is_left_running_even_when_the_checker_is_killed() {
    let folder = TempDir::new().unwrap();
    let hangs = ["sh", "-c", r#"sleep 600 & echo $! > "$TMPDIR/grandchild"; wait"#];
    let mut checker = checker(&folder, &[], &hangs).spawn().unwrap();
    let read = async || {
        std::fs::read_to_string(folder.path().join("grandchild")).ok()?.trim().parse::<u32>().ok()
    };
    let grandchild = local_servers::until("the service", read).await.unwrap();
    checker.kill().and_then(|()| checker.wait()).unwrap();
    let has_ended = async || {
        !std::fs::read_to_string(format!("/proc/{grandchild}/stat"))
            .is_ok_and(|stat| stat.contains(") S"))
    };
    eventually("its processes to end", has_ended).await;
}
