//! Stages whose tasks run together.

use crate::harness::*;

type Release = (TaskId, Result<Vec<Vec<u8>>, BarrierError>);

fn call(sim: &mut Sim, task: &Task, call: BarrierCall) -> Vec<Release> {
    sim.forget();
    sim.send(Event::BarrierReached { task: task.id, call });
    released(sim)
}

fn released(sim: &Sim) -> Vec<Release> {
    sim.logged(|action| match action {
        Action::BarrierReleased { task, result } => {
            Some((*task, result.clone().map(Arc::unwrap_or_clone)))
        }
        _ => None,
    })
}

fn pair() -> (Sim, [Task; 2]) {
    let mut sim = Sim::new(&[2]);
    sim.submit(&[barrier(stage(2, &[]))]);
    let tasks = sim.tasks();
    (sim, tasks)
}

// SCH-25
#[test]
fn a_barrier_stage_launches_all_its_tasks_or_none() {
    let mut sim = Sim::new(&[2, 1]);
    sim.submit(&[stage(1, &[])]);
    sim.submit(&[barrier(stage(3, &[]))]);
    let [other] = sim.tasks();
    sim.wait(700_000);
    sim.succeed(&other);
    assert_eq!(sim.running.len(), 3);
}

// SCH-25
#[test]
fn a_barrier_stage_waits_ten_minutes_for_enough_slots() {
    let mut sim = Sim::new(&[2]);
    sim.submit(&[barrier(stage(4, &[]))]);
    let smaller = sim.submit(&[barrier(stage(3, &[]))]);
    sim.wait(599_999);
    sim.add_executor(B, "host1", 1);
    sim.wait(1);
    assert_eq!(sim.failure(), JobError::TooFewSlots { needed: 4, slots: 3 });
    sim.finish_all();
    assert_eq!(sim.outcome(smaller), Some(Ok(())));
}

// SCH-26
#[test]
fn a_barrier_stage_that_runs_only_some_partitions_is_refused() {
    for partitions in [vec![0], vec![0, 0]] {
        let mut sim = Sim::new(&[2]);
        sim.submit_job(JobSpec { partitions, ..job(&[barrier(stage(2, &[]))]) });
        std::assert_matches!(sim.failure(), JobError::Refused(why) if why.contains("barrier"));
    }
}

// SCH-27
#[test]
fn one_failure_in_a_barrier_map_stage_kills_the_rest_and_reruns_it_whole() {
    let mut sim = Sim::new(&[3]);
    sim.submit(&[barrier(stage(3, &[])), stage(1, &[0])]);
    let [done, failing, running] = sim.tasks();
    sim.succeed(&done);
    sim.forget();
    sim.error(&failing, "oops");
    assert_eq!(sim.killed(), [running.id]);
    sim.expect_success();
    assert_eq!(sim.launched(Some(0)), [0, 1, 2]);
}

// SCH-27
#[test]
fn one_failure_in_a_barrier_result_stage_fails_the_job() {
    let (mut sim, [first, second]) = pair();
    call(&mut sim, &second, BarrierCall::Barrier);
    sim.error(&first, "oops");
    assert_eq!((sim.failure().task(), sim.killed()), (Some(first.id), vec![second.id]));
    assert_eq!(released(&sim), [(second.id, Err(BarrierError::NotInBarrierStage))]);
}

// SCH-27
#[test]
fn a_fetch_failure_on_barrier_output_discards_all_of_it() {
    let mut sim = Sim::reducing(barrier(stage(2, &[])));
    sim.fail(&sim.newest(), blameless(&sim.newest(), 1));
    sim.expect_success();
    assert_eq!(sim.launched(Some(0)), [0, 1]);
}

// SCH-28
#[test]
fn calls_return_once_all_have_made_them_with_messages_in_partition_order() {
    let (mut sim, [first, second]) = pair();
    assert_eq!(call(&mut sim, &first, BarrierCall::Barrier), []);
    assert_eq!(call(&mut sim, &second, BarrierCall::Barrier).len(), 2);
    assert_eq!(call(&mut sim, &second, BarrierCall::AllGather(vec![2])), []);
    let messages = Ok(vec![vec![1], vec![2]]);
    let expected = [(first.id, messages.clone()), (second.id, messages)];
    assert_eq!(call(&mut sim, &first, BarrierCall::AllGather(vec![1])), expected);
}

// SCH-28
#[test]
fn mixed_calls_fail_for_all() {
    let (mut sim, [first, second]) = pair();
    call(&mut sim, &first, BarrierCall::Barrier);
    let expected = [first.id, second.id].map(|task| (task, Err(BarrierError::MixedCalls)));
    assert_eq!(call(&mut sim, &second, BarrierCall::AllGather(vec![])), expected);
}

// SCH-28
#[test]
fn a_call_fails_once_a_peer_has_ended_without_it() {
    let (mut sim, [first, second]) = pair();
    call(&mut sim, &first, BarrierCall::Barrier);
    sim.succeed(&second);
    let expected = [(first.id, Err(BarrierError::PeerEnded { partition: 1 }))];
    assert_eq!(released(&sim), expected);
    assert_eq!(call(&mut sim, &first, BarrierCall::Barrier), expected);
}
