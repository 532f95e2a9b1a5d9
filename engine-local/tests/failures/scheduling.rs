//! Barriers, pools, exclusion and cancellation, on real tasks.

use crate::support::*;

// SCH-25 SCH-27 SCH-28
#[test]
fn a_barrier_stage_reruns_whole_when_one_task_fails_while_the_rest_wait() {
    let ctx = on("local-threads[3,1]").build().unwrap();
    let events = Log::of(&ctx);
    let gathered = ctx.parallelize([10, 20, 30], 3).barrier().map_partitions(|records, task| {
        assert!((task.partition(), task.info().stage_attempt) != (1, 0));
        task.barrier()?;
        Ok([(task.partition(), task.all_gather(&records.sum::<u32>())?)])
    });
    let messages = gathered.partition_by(1).values().collect().unwrap();
    assert_eq!(messages, [[10, 20, 30]; 3]);
    assert_eq!(events.launches().len(), 3 + 3 + 1);
}

// SCH-25 SCH-28
#[test]
fn a_barrier_that_cannot_be_passed_is_an_error_and_not_a_hang() {
    let ctx = on("local[2]").build().unwrap();
    let error_with = |partitions| {
        let lonely = ctx.parallelize(0..4, partitions).barrier().map_partitions(|records, task| {
            if task.partition() == 0 { task.barrier().map(|()| records) } else { Ok(records) }
        });
        lonely.count().unwrap_err().to_string()
    };
    assert!(error_with(2).contains("partition 1 ended without this call"));
    assert!(error_with(3).contains("needs 3 task slots at once and there are 2"));
}

// SCH-24
#[test]
fn with_exclusion_a_job_gets_past_an_executor_that_fails_every_task() {
    let builder = on("local-threads[2,1]");
    let ctx =
        builder.scheduling(|config| config.exclusion = Some(Default::default())).build().unwrap();
    let events = Log::of(&ctx);
    let picky =
        ctx.parallelize(0..20, 20).map(|_| assert_ne!(task().info().executor, ExecutorId(0)));
    assert_eq!(picky.count().unwrap(), 20);
    assert!((1..=2).contains(&events.failures().len()));
}

/// An RDD whose tasks say that they run, and then run until they are killed.
fn endless(ctx: &Context, partitions: usize, running: &Log<TaskInfo>) -> Rdd<()> {
    let running = running.clone();
    ctx.parallelize(0..partitions, partitions).map(move |_| {
        running.push(*task().info());
        await_kill();
    })
}

// SCH-29 SCH-30
#[test]
fn cancelling_by_job_group_tag_or_all_kills_the_tasks_and_gives_the_reason() {
    let ways: [fn(&Context, TaskInfo); 5] = [
        |ctx, task| ctx.cancel_job(task.job, "enough"),
        |ctx, task| ctx.cancel_stage(task.stage, "enough"),
        |ctx, _| ctx.cancel_job_group("nightly", "enough"),
        |ctx, _| ctx.cancel_jobs_with_tag("cheap", "enough"),
        |ctx, _| ctx.cancel_all_jobs("enough"),
    ];
    let ctx = on("local[1]").build().unwrap();
    ctx.set_job_group("nightly");
    ctx.add_job_tag("cheap");
    for cancel in ways {
        let running = Log::new();
        let action = endless(&ctx, 2, &running).count_async();
        cancel(&ctx, running.wait_for_any());
        let error = action.wait().unwrap_err();
        assert!(
            error.kind() == ErrorKind::Cancelled && error.to_string().contains("enough"),
            "{error}"
        );
    }
    assert_eq!(ctx.parallelize(0..3, 3).count().unwrap(), 3);
}

// SCH-29
#[test]
fn dropping_an_async_action_cancels_its_job() {
    let ctx = on("local[1]").build().unwrap();
    let (events, running) = (Log::of(&ctx), Log::new());
    let action = endless(&ctx, 2, &running).count_async();
    running.wait_for_any();
    drop(action);
    assert_eq!(ctx.parallelize(0..3, 3).count().unwrap(), 3);
    std::assert_matches!(events.failures()[..], [TaskFailure::Killed(_)]);
}

// SCH-32 SCH-33
#[test]
fn a_freed_slot_goes_to_the_oldest_job_under_fifo_and_to_the_idle_pool_under_fair() {
    for (policy, expected_job) in [("fifo", 0), ("fair", 1)] {
        let ctx = on("local[2]").scheduler(policy).build().unwrap();
        let (events, running) = (Log::of(&ctx), Log::new());
        let _actions = ["batch", "interactive"].map(|pool| {
            ctx.set_job_pool(pool);
            let action = endless(&ctx, 4, &running).count_async();
            events.wait_for(|event| match event {
                Event::JobStarted { properties, .. } => {
                    properties.pool.clone().filter(|it| it == pool)
                }
                _ => None,
            });
            action
        });
        ctx.local().kill_task(running.wait_for_any().id, "make room");
        let next = running.wait_for(|task| (task.id.0 == 2).then_some(task.job.0));
        assert_eq!(next, expected_job);
    }
}

// SCH-18
#[test]
fn a_task_runs_where_its_narrow_parent_is_cached() {
    let patient = on("local-threads[3,1]").scheduling(|it| it.locality_wait = Duration::MAX);
    let ctx = patient.build().unwrap();
    let computed_on =
        ctx.parallelize(0..3, 3).map(|n| (n, task().info().executor)).cache().unwrap();
    computed_on.count().unwrap();
    let twice = computed_on.union(&computed_on);
    assert_eq!(twice.filter(|(_, holder)| *holder == task().info().executor).count().unwrap(), 6);
}
