//! Tasks that are killed.

use rdd_core::engine::Resource;

use crate::support::*;

fn killed(reason: &str) -> impl Fn(&TaskFailure) -> bool {
    move |failure| matches!(failure, TaskFailure::Killed(text) if text.contains(reason))
}

// EXE-06
#[test]
fn a_kill_that_overtakes_its_launch_stops_the_task_before_user_code() {
    let builder = intercepting(on("local[1]"), |real, task| {
        if task.info.attempt == 0 {
            real.kill(task.info.executor, task.info.id, "too early");
        }
        real.launch(task);
    });
    let ctx = builder.build().unwrap();
    let (events, attempts) = (Log::of(&ctx), Log::new());
    let seen = attempts.clone();
    ctx.parallelize([1], 1).map(move |_| seen.push(task().attempt())).count().unwrap();
    assert_eq!(attempts.all(), [1]);
    std::assert_matches!(&events.failures()[..], [only] if killed("too early")(only));
}

// EXE-07
#[test]
fn a_kill_stops_a_task_that_reads_a_collection_a_cache_or_a_shuffle() {
    const COUNT: u64 = 200_000;
    let ctx = on("local[1]").build().unwrap();
    let collection = || ctx.parallelize(0..COUNT, 1);
    let cached = collection().cache().unwrap();
    let shuffled = collection().map(|n| (n, ())).partition_by(1).keys();
    for numbers in [collection(), cached, shuffled] {
        numbers.count().unwrap();
        let (engine, read) = (ctx.local().clone(), Calls::default());
        let counted = read.clone();
        let watched = numbers.map(move |_| {
            if task().attempt() == 0 && counted.is_first() {
                engine.kill_task(task().info().id, "enough");
                await_kill();
            }
        });
        assert_eq!(watched.count().unwrap(), COUNT);
        assert!(read.count() < COUNT as usize / 4, "it read {} records", read.count());
    }
}

// EXE-07
#[test]
fn killing_a_finished_task_changes_nothing() {
    let ctx = on("local[1]").build().unwrap();
    let (events, engine) = (Log::of(&ctx), ctx.local().clone());
    let heard = events.clone();
    let tasks = ctx.parallelize(0..2, 2).map(move |n| {
        if n == 1 {
            let first = heard.wait_for(|e| {
                if let Event::TaskEnded { task, .. } = e { Some(task.id) } else { None }
            });
            engine.kill_task(first, "too late");
        }
    });
    assert_eq!((tasks.count().unwrap(), events.failures()), (2, vec![]));
}

// EXE-08 EXE-11
#[test]
fn a_killed_task_ends_as_killed_whatever_its_code_returns() {
    let ctx = on("local[1]").build().unwrap();
    let (events, engine) = (Log::of(&ctx), ctx.local().clone());
    let attempts = ctx.parallelize([()], 1).try_map(move |()| {
        let attempt = task().attempt();
        if attempt < 6 {
            engine.kill_task(task().info().id, "by hand");
            await_kill();
        }
        assert_ne!(attempt, 2);
        if attempt == 1 { Err("an error") } else { Ok(attempt) }
    });
    assert_eq!(attempts.collect().unwrap(), [6]);
    assert!(events.failures().iter().all(killed("by hand")));
}

// EXE-09
#[test]
fn a_task_that_ignores_its_kill_is_reported() {
    let ctx =
        on("local[1]").scheduling(|it| it.kill_timeout = Duration::from_millis(5)).build().unwrap();
    let (events, engine) = (Log::of(&ctx), ctx.local().clone());
    let heard = events.clone();
    let deaf = ctx.parallelize([()], 1).map(move |()| {
        if task().attempt() == 0 {
            engine.kill_task(task().info().id, "stop");
            heard.wait_for(|event| matches!(event, Event::KillIgnored { .. }).then_some(()));
        }
    });
    assert_eq!(deaf.count().unwrap(), 1);
    assert!(events.all().iter().any(|event| matches!(event, Event::KillIgnored { .. })));
}

// CLN-04
#[test]
fn output_that_a_straggler_commits_after_its_shuffle_was_freed_is_freed_too() {
    let ctx = losing_kills(on("local[1]")).build().unwrap();
    let (events, running) = (Log::of(&ctx), Log::new());
    let started = running.clone();
    let slow = ctx.parallelize([1u8], 1).map(move |n| {
        started.push(());
        events.wait_for(|it| matches!(it, Event::Released(Resource::Shuffle(_))).then_some(()));
        (n, ())
    });
    let action = slow.partition_by(1).count_async();
    running.wait_for_any();
    action.cancel();
    action.wait().unwrap_err();
    ctx.local().await_idle();
    assert_eq!(ctx.local().usage(ExecutorId(0)).unwrap().memory.total(), 0);
}
