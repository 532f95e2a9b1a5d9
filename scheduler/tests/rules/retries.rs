//! Which task failures count, and what the last one does.

use crate::harness::*;

// SCH-06 EXE-02
#[test]
fn the_fourth_failure_of_a_task_fails_every_job_that_waits_with_the_last_error() {
    let stages = [stage(1, &[]), stage(1, &[0])];
    let mut sim = Sim::new(&[1]);
    let (first, second) = (sim.submit(&stages), sim.submit(&stages));
    let mut last = None;
    for attempt in 0..4 {
        let [task] = sim.tasks();
        assert_eq!((task.attempt, sim.outcome(first)), (attempt, None));
        sim.error(&task, &format!("error {attempt}"));
        last = Some(task.id);
    }
    assert_eq!(sim.failure().task(), last);
    assert!(sim.failure().to_string().ends_with("failed 4 time(s), last with: error 3"));
    assert_eq!(sim.outcome(first), sim.outcome(second));
    assert_eq!(sim.accumulated(), []);
}

// SCH-06
#[test]
fn a_job_that_lists_a_failed_stage_but_does_not_need_it_carries_on() {
    let mut sim = Sim::new(&[2]);
    sim.cache(0, A);
    sim.submit(&[stage(1, &[]), cached(stage(1, &[0]))]);
    sim.submit(&[stage(1, &[]), stage(1, &[0])]);
    sim.fail(&sim.newest(), TaskFailure::Fatal("no such file".into()));
    sim.expect_success();
}

// SCH-05
#[test]
fn a_fatal_error_fails_its_job_without_a_retry() {
    let mut sim = Sim::new(&[1]);
    sim.submit(&[stage(1, &[])]);
    let other = sim.submit(&[stage(1, &[])]);
    let [task] = sim.tasks();
    sim.fail(&task, TaskFailure::Fatal("cannot encode".into()));
    assert_eq!(sim.failure().task(), Some(task.id));
    sim.finish_all();
    assert_eq!((sim.launched(None).len(), sim.outcome(other)), (2, Some(Ok(()))));
}

fn intolerant() -> Sim {
    let mut sim =
        Sim::with(SchedulerConfig { max_task_failures: 1, ..Default::default() }, &[1, 1]);
    sim.submit(&[stage(1, &[]), stage(1, &[0])]);
    sim
}

// SCH-07
#[test]
fn fetch_failures_kills_and_denied_commits_do_not_count() {
    let mut sim = intolerant();
    sim.finish_running();
    sim.fail(&sim.newest(), TaskFailure::Killed("by hand".into()));
    sim.fail(&sim.newest(), TaskFailure::CommitDenied);
    sim.fetch_fails(&sim.newest(), 0);
    sim.expect_success();
}

// SCH-07
#[test]
fn a_lost_executor_counts_only_if_it_crashed_with_the_task_running() {
    use LossCause::{Crashed, Removed};
    for (cause, started, counts) in
        [(Crashed, true, true), (Crashed, false, false), (Removed, true, false)]
    {
        let mut sim = intolerant();
        let [task] = sim.tasks();
        if started {
            sim.send(Event::TaskRunning(task.id));
        }
        sim.send(Event::ExecutorLost { executor: task.executor, cause, message: String::new() });
        sim.finish_all();
        assert_eq!(
            sim.outcome(JobId(0)).unwrap().is_err(),
            counts,
            "{cause:?}, started: {started}"
        );
    }
}

// SCH-07
#[test]
fn a_task_killed_by_hand_is_tried_again() {
    let mut sim = intolerant();
    let [task] = sim.tasks();
    sim.send(Event::KillTask { task: task.id, reason: "stuck".into() });
    assert_eq!(sim.killed(), [task.id]);
    sim.fail(&task, TaskFailure::Killed("stuck".into()));
    sim.expect_success();
    assert_eq!(sim.launched(Some(0)), [0, 0]);
}

// EXE-09
#[test]
fn a_task_that_ignores_its_kill_keeps_its_slot_and_is_reported() {
    let mut sim = Sim::new(&[1]);
    sim.submit(&[stage(1, &[])]);
    sim.cancel(JobFilter::All);
    sim.submit(&[stage(1, &[])]);
    sim.forget();
    sim.wait(59_999);
    assert!(sim.log.is_empty());
    sim.wait(1);
    std::assert_matches!(sim.log[..], [Action::KillIgnored { task: TaskId(0), executor: A }]);
}
