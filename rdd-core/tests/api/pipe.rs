#![cfg(unix)]

use std::io::Read;

use crate::*;

fn shell(script: &str) -> PipeCommand {
    PipeCommand::shell(script)
}

#[test]
fn far_more_than_a_pipe_holds_passes_in_order() -> Result<()> {
    let numbers = strict().range(0..100_000, 2);
    let echoed = numbers.pipe(["cat"]).try_map(|line| line.parse::<i32>());
    assert_eq!(echoed.collect()?, Vec::from_iter(0..100_000));
    // It prints before it reads, and then closes its output but goes on reading.
    let early = shell("seq 50000; exec >/dev/null; test $(wc -l) -eq 50000");
    assert_eq!(numbers.pipe(early).count()?, 100_000);
    Ok(())
}

#[test]
fn a_command_may_stop_reading_an_endless_input() -> Result<()> {
    let first = strict().range(0..u64::MAX, 1).pipe(["head", "-n", "2"]);
    assert_eq!(first.collect()?, ["0", "1"]);
    Ok(())
}

#[test]
fn arguments_and_variables_stay_text() -> Result<()> {
    let (one, text) = (strict().range(0..0, 1), "$(echo no); 'a  b' *");
    assert_eq!(one.pipe(["echo", text]).collect()?, [text]);
    let script = shell(r#"printf '%s\r\n%s' "$TEXT" "$(pwd)""#).env("TEXT", text).current_dir("/");
    assert_eq!(one.pipe(script).collect()?, [text, "/"]);
    Ok(())
}

// RDD-31
#[test]
fn a_command_that_fails_fails_the_job_with_its_status_and_message() {
    let numbers = strict().range(0..3, 1);
    let says = |command: PipeCommand, text| {
        let error = failure(numbers.pipe(command).collect());
        assert!(error.to_string().contains(text), "{error}");
    };
    says(shell("cat; echo out of paper >&2; exit 3"), "(exit status: 3)");
    says(shell("echo out of paper >&2; kill -9 $$"), "out of paper");
    says(["cat -n"].into(), "cannot start `cat -n`");
    says(shell(r"printf 'caf\351\n'"), "UTF-8");
    says(PipeCommand::new([""; 0]), "no program");
    let broken = strict().range(250..260, 1).try_map(u8::try_from).pipe(["cat"]);
    let cause = u8::try_from(256i32).unwrap_err().to_string();
    assert!(failure(broken.count()).to_string().contains(&cause));
}

/// The grandchild holds a named pipe open, so the end of that pipe shows its death.
#[test]
fn the_command_and_its_children_die_with_the_task() -> Result<()> {
    let (folder, one) = (tempfile::tempdir()?, strict().range(0..1, 1));
    let fifo = folder.path().join("alive");
    assert!(std::process::Command::new("mkfifo").arg(&fifo).status()?.success());
    let lingering =
        one.pipe(shell("exec 3>alive; sleep 1000 & echo up; wait").current_dir(folder.path()));

    let satisfied = lingering.take_async(1);
    assert_eq!(std::fs::File::open(&fifo)?.read(&mut [0])?, 0);
    assert_eq!(satisfied.wait()?, ["up"]);

    let cancelled = lingering.count_async();
    let mut alive = std::fs::File::open(&fifo)?;
    cancelled.cancel();
    assert_eq!(alive.read(&mut [0])?, 0);
    assert_eq!(kind(cancelled.wait()), ErrorKind::Cancelled);
    Ok(())
}
