//! Keeping tasks away from where they failed.

use crate::harness::*;

fn excluding(timeout_secs: u64, cores: &[usize]) -> Sim {
    let timeout = Duration::from_secs(timeout_secs);
    let exclusion = Some(Exclusion { timeout, ..Exclusion::default() });
    Sim::with(SchedulerConfig { exclusion, ..Default::default() }, cores)
}

// SCH-24
#[test]
fn a_task_is_barred_from_an_executor_after_one_failure_and_a_host_after_two() {
    let mut sim = excluding(120, &[]);
    for (id, host) in (0..).zip(["sick", "sick", "sick", "well"]) {
        sim.add_executor(ExecutorId(id), host, 1);
    }
    sim.submit(&[stage(1, &[])]);
    for expected in [A, B] {
        assert_eq!(sim.newest().executor, expected);
        sim.error(&sim.newest(), "bad disk");
    }
    assert_eq!(sim.newest().executor, ExecutorId(3));
}

// SCH-24
#[test]
fn a_stage_is_barred_from_an_executor_where_two_tasks_failed() {
    let mut sim = excluding(120, &[1, 1]);
    sim.submit(&[stage(4, &[])]);
    let [on_a, _] = sim.tasks();
    sim.error(&on_a, "bad disk");
    assert_eq!((sim.newest().partition, sim.newest().executor), (2, A));
    sim.error(&sim.newest(), "bad disk");
    assert_eq!(sim.tasks().map(|task| task.executor), [B]);
    sim.expect_success();
}

// SCH-24
#[test]
fn a_task_barred_everywhere_fails_its_job_at_once_or_after_the_timeout() {
    for timeout in [0, 120] {
        let mut sim = excluding(timeout, &[1]);
        sim.submit(&[stage(1, &[])]);
        sim.error(&sim.newest(), "bad disk");
        assert_eq!(sim.outcome(JobId(0)).is_some(), timeout == 0);
        sim.wait(120_000);
        std::assert_matches!(sim.failure(), JobError::Excluded { last, .. } if last == "bad disk");
    }
}

// SCH-24
#[test]
fn a_new_executor_rescues_a_task_that_was_barred_everywhere() {
    let mut sim = excluding(120, &[1]);
    sim.submit(&[stage(1, &[])]);
    sim.error(&sim.newest(), "bad disk");
    sim.add_executor(B, "host1", 1);
    sim.wait(120_000);
    sim.expect_success();
}

// SCH-24
#[test]
fn a_job_does_not_hang_when_executors_return_only_on_a_barred_host() {
    let mut sim = excluding(120, &[1]);
    sim.add_executor(B, "host0", 1);
    sim.submit(&[stage(1, &[])]);
    (0..2).for_each(|_| sim.error(&sim.newest(), "bad disk"));
    [A, B].into_iter().for_each(|executor| sim.lose(executor));
    sim.add_executor(C, "host0", 1);
    sim.wait(120_000);
    std::assert_matches!(sim.failure(), JobError::Excluded { .. });
}
