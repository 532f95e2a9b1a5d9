//! Executors that crash or retire.

use crate::support::*;

fn counted_shuffle(ctx: &Context, maps: &Calls) -> Rdd<(u64, u64)> {
    let maps = maps.clone();
    let pairs = ctx.parallelize(0..1000u64, 2).map_partitions(move |records| {
        maps.note();
        records.map(|n| (n % 2, 1))
    });
    pairs.reduce_by_key(|a, b| a + b)
}

// SCH-02 SCH-12
#[test]
fn losing_an_executor_reruns_only_the_maps_that_it_held() {
    let (ctx, maps) = (on("local-threads[2,1]").build().unwrap(), Calls::default());
    let counts = counted_shuffle(&ctx, &maps);
    for expected_maps in [2, 2, 3] {
        if expected_maps == 3 {
            ctx.local().kill_executor(ExecutorId(1));
        }
        assert_eq!(sorted(counts.collect().unwrap()), [(0, 500), (1, 500)]);
        assert_eq!(maps.count(), expected_maps);
    }
}

#[test]
fn a_job_fails_when_every_executor_is_lost_and_none_returns() {
    let builder = on("local-threads[2,1]");
    let ctx = builder
        .scheduling(|it| it.no_executor_timeout = Duration::from_millis(20))
        .build()
        .unwrap();
    let engine = ctx.local().clone();
    let fatal = ctx.parallelize(0..4, 4).map(move |_| engine.kill_executor(task().info().executor));
    let error = fatal.count().unwrap_err();
    assert!(error.to_string().contains("no executor has been available"), "{error}");

    ctx.local().add_executor().unwrap();
    assert_eq!(ctx.parallelize(0..4, 4).count().unwrap(), 4);
}

#[test]
fn a_job_waits_for_an_executor_that_returns_in_time() {
    let ctx = on("local-threads[1,1]").build().unwrap();
    let events = Log::of(&ctx);
    ctx.local().kill_executor(ExecutorId(0));
    std::thread::scope(|scope| {
        let job = scope.spawn(|| ctx.parallelize(0..4, 2).count());
        events.wait_for(|event| matches!(event, Event::StageStarted(_)).then_some(()));
        ctx.local().add_executor().unwrap();
        assert_eq!(job.join().unwrap().unwrap(), 4);
    });
}

// SCH-07
#[test]
fn a_task_that_takes_down_four_executors_fails_its_job() {
    let ctx = on("local-threads[5,1]").build().unwrap();
    let engine = ctx.local().clone();
    let fatal = ctx.parallelize([0], 1).map(move |_| engine.kill_executor(task().info().executor));
    assert!(fatal.count().unwrap_err().to_string().contains("its executor was lost"));
    assert_eq!(ctx.local().executors().len(), 1);
}

// EXE-19
#[test]
fn a_retiring_executor_finishes_its_task_and_hands_over_its_output_if_told_to() {
    for migrates in [false, true] {
        let ctx = on("local-threads[2,1]").migrate_on_decommission(migrates).build().unwrap();
        let (events, engine, maps) = (Log::of(&ctx), ctx.local().clone(), Calls::default());
        let (leaver, counted, heard) = (ExecutorId(1), maps.clone(), events.clone());
        let pairs = ctx.parallelize(0..2u8, 2).map(move |n| {
            if counted.note() < 2 && task().info().executor == leaver {
                engine.decommission_executor(leaver);
            }
            (n, ())
        });
        let numbers = pairs.partition_by(2).keys().map_partitions(move |records| {
            heard.wait_for(|event| matches!(event, Event::ExecutorLost { .. }).then_some(()));
            records
        });
        // Twice, since the first job may read the executor in the moment before it stops.
        for _ in 0..2 {
            assert_eq!(sorted(numbers.collect().unwrap()), [0, 1]);
        }
        assert_eq!(events.launches().iter().filter(|task| task.executor == leaver).count(), 1);
        assert!(events.failures().iter().all(|failure| matches!(failure, TaskFailure::Fetch(_))));
        assert_eq!(maps.count(), if migrates { 2 } else { 3 });
    }
}
