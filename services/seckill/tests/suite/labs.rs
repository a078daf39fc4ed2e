//! The labs, and the commands on their pages.

use std::process::Command;

use harness::Ran;

const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

/// As a student would paste it, with a copy of the manual's Lua at hand.
async fn shell(script: &str, settings: &[(&str, &str)]) -> String {
    let folder = tempfile::TempDir::new().unwrap();
    std::os::unix::fs::symlink(format!("{ROOT}/docs"), folder.path().join("docs")).unwrap();
    let path = format!(
        "{}:{}",
        crate::binary().parent().unwrap().display(),
        std::env::var("PATH").unwrap()
    );
    let mut command = Command::new("bash");
    command
        .args(["-ec", script])
        .current_dir(folder.path())
        .env("PATH", path)
        .env("SECKILL_REDIS_URL", "not to be touched")
        .envs(settings.iter().copied());
    Ran::of(command).await.ok()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    page.split(&format!("```{language}\n"))
        .skip(1)
        .map(|rest| rest.split("```").next().unwrap())
        .collect()
}

/// Without flags, a lab exits 1 unless the naive way failed and ours did not. Each answer names a row and its verdict.
async fn run_labs(chosen: fn(usize) -> bool) {
    let list = shell("seckill lab", &[]).await;
    let names: Vec<_> =
        list.lines().skip(1).filter_map(|line| line.split_whitespace().next()).collect();
    assert_eq!(names.len(), 12, "{list}");
    for (_, name) in names.into_iter().enumerate().filter(|(at, _)| chosen(*at)) {
        let output = shell(&format!("seckill lab {name}"), &[]).await;
        assert!(
            ["The failure:", "The fix:", "fails", "holds"].iter().all(|text| output.contains(text)),
            "{output}"
        );

        let page = std::fs::read_to_string(format!("{ROOT}/docs/labs/{name}.md")).unwrap();
        let (exercises, answers) =
            (blocks(&page, "sh"), page.split("he row `").skip(1).collect::<Vec<_>>());
        assert!(!exercises.is_empty() && exercises.len() == answers.len(), "{name}");
        for (exercise, answer) in exercises.into_iter().zip(answers) {
            let (row, rest) = answer.split_once("` ").unwrap();
            let output = shell(exercise, &[]).await;
            let line = output.lines().find(|line| {
                line.trim_start().starts_with(row)
                    && (line.ends_with("holds") || line.ends_with("fails"))
            });
            assert!(
                line.is_some_and(|line| line.ends_with(&rest[..5])),
                "{name}: {row} {}: {output}",
                &rest[..5]
            );
        }
    }
}

#[tokio::test]
async fn the_first_labs_show_their_failure_and_fix_and_their_exercises_end_as_their_pages_say() {
    run_labs(|at| at < 8).await;
}

#[tokio::test]
async fn the_other_labs_do_too() {
    run_labs(|at| at >= 8).await;
}

#[tokio::test]
async fn the_three_scripts_print_what_their_page_says() {
    let folder = tempfile::TempDir::new().unwrap();
    let server = local_servers::RedisServer::start(&folder.path().join("redis"), "secret", "")
        .await
        .unwrap();
    let page = include_str!("../../../../docs/lua.md");
    let (scripts, printed) = (blocks(page, "sh"), blocks(page, "text"));
    assert_eq!((scripts.len(), printed.len()), (3, 3));
    let on_our_port = format!("redis-cli() {{ command redis-cli -p {} \"$@\"; }}\n", server.port);
    for (script, expected) in scripts.into_iter().zip(printed) {
        assert_eq!(
            shell(&(on_our_port.clone() + script), &[("REDISCLI_AUTH", "secret")]).await,
            expected
        );
    }
}
