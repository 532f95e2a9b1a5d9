//! What a task is told, and how its end is reported.

use std::fmt;

use rdd_engine_local::scheduler::Payload;

use crate::support::*;

// EXE-01
#[test]
fn a_launch_that_cannot_be_decoded_fails_its_task_and_nothing_else() {
    let launches = Calls::default();
    let builder = intercepting(on("local[1]").strict(true), move |real, mut task| {
        if launches.is_first() {
            task.stage = Arc::new(Payload::Encoded(b"garbage".as_slice().into()));
        }
        real.launch(task);
    });
    let numbers = builder.build().unwrap().parallelize(0..4, 2);
    assert_eq!(numbers.count().unwrap_err().kind(), ErrorKind::Codec);
    assert_eq!(numbers.count().unwrap(), 4);
}

// EXE-01 EXE-02 EXE-03
#[test]
fn a_task_reads_its_ids_and_the_properties_as_they_were_at_submission() {
    let ctx = on("local[1]").build().unwrap();
    let (events, seen) = (Log::of(&ctx), Log::new());
    ctx.set_local_property("colour", "red");
    let (log, submitter) = (seen.clone(), ctx.clone());
    let flaky = ctx.parallelize(0..2, 2).map(move |_| {
        submitter.set_local_property("colour", "blue");
        log.push((*task().info(), task().properties().local["colour"].clone()));
        assert!(task().partition() == 0 || task().attempt() == 2);
    });
    flaky.count().unwrap();
    let (tasks, colours): (Vec<_>, Vec<_>) = seen.all().into_iter().unzip();
    assert_eq!((tasks.clone(), colours), (events.launches(), vec!["red".to_owned(); 4]));
    let ids = tasks.iter().map(|task| (task.id.0, task.partition, task.attempt));
    assert_eq!(Vec::from_iter(ids), [(0, 0, 0), (1, 1, 0), (2, 1, 1), (3, 1, 2)]);
    let ends = events.all().iter().filter(|event| matches!(event, Event::TaskEnded { .. })).count();
    assert_eq!((ends, events.failures().len()), (4, 2));
}

// EXE-04
#[test]
fn as_many_tasks_run_at_once_as_there_are_cores_for() {
    let ctx = on("local[5]").scheduling(|config| config.cpus_per_task = 2).build().unwrap();
    let (events, pair) = (Log::of(&ctx), Arc::new(std::sync::Barrier::new(2)));
    ctx.parallelize(0..6, 6).map(move |_| pair.wait().is_leader()).count().unwrap();
    let mut running = 0;
    for event in events.all() {
        running += i32::from(matches!(event, Event::TaskStarted(_)));
        running -= i32::from(matches!(event, Event::TaskEnded { .. }));
        assert!(running <= 2);
    }
}

// EXE-05
#[test]
fn no_task_sees_what_another_did_to_a_value_that_it_owns() {
    for strict in [false, true] {
        let ctx = on("local[1]").strict(strict).build().unwrap();
        let sizes = ctx.parallelize(0..6u8, 3).aggregate(
            vec![],
            |mut seen, _| {
                seen.push(seen.len());
                seen
            },
            |a, b| [a, b].concat(),
        );
        assert_eq!(sizes.unwrap(), [0, 1, 0, 1, 0, 1]);
    }
}

/// An error that serde knows nothing of.
#[derive(Debug)]
struct Unencodable;

impl fmt::Display for Unencodable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the sensor is offline")
    }
}

impl std::error::Error for Unencodable {}

// EXE-10 SCH-06
#[test]
fn an_error_or_panic_fails_its_attempt_and_the_last_message_reaches_the_caller() {
    for strict in [false, true] {
        let ctx = on("local[2]").strict(strict).build().unwrap();
        let (numbers, events) = (ctx.parallelize([1], 1), Log::of(&ctx));
        let error = numbers.try_map(|_| Err::<(), _>(Unencodable)).count().unwrap_err();
        assert!(error.to_string().ends_with("failed 4 times: the sensor is offline"), "{error}");
        assert_eq!(error.find_source::<Unencodable>().is_some(), !strict);
        assert_eq!(events.failures().len(), 4);

        let error = numbers.map(|_| panic!("attempt {}", task().attempt())).count().unwrap_err();
        assert!(
            error.kind() == ErrorKind::Panic && error.to_string().contains("attempt 3"),
            "{error}"
        );
        assert_eq!(numbers.map(|_| assert_eq!(task().attempt(), 3)).count().unwrap(), 1);
    }
}

// SCH-05
#[test]
fn a_result_that_cannot_be_encoded_ends_the_job_without_a_retry() {
    #[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
    enum Secret {
        #[serde(skip)]
        Hidden,
    }
    let ctx = on("local[1]").strict(true).build().unwrap();
    let events = Log::of(&ctx);
    let error = ctx.parallelize([1], 1).map(|_| Secret::Hidden).collect().unwrap_err();
    assert_eq!((error.kind(), events.launches().len()), (ErrorKind::Codec, 1));
}

// EXE-15
#[test]
fn a_task_that_ends_with_its_input_half_read_holds_no_memory_or_lock() {
    let ctx = on("local[1]").build().unwrap();
    let pairs = ctx.parallelize(0..20_000u64, 2).map(|n| (n, n));
    let cached = pairs.reduce_by_key(|a, b| a + b).cache().unwrap();
    let sorted = cached.sort_by_key().map_partitions(|mut records| {
        let first = records.next();
        assert!(task().attempt() > 0);
        first
    });
    sorted.count().unwrap();
    cached.unpersist_blocking().unwrap();
    let memory = ctx.local().usage(ExecutorId(0)).unwrap().memory;
    assert_eq!((memory.execution, memory.cache), (0, 0));
}

// EXE-17
#[test]
fn results_over_the_limit_fail_the_job_and_say_what_to_do() {
    for strict in [false, true] {
        let builder = on("local[2]").strict(strict);
        let ctx = builder.scheduling(|config| config.max_result_bytes = 10_000).build().unwrap();
        let large = ctx.parallelize(0..8, 8).map(|n| (n, "x".repeat(4000))).partition_by(8);
        let error = large.collect().unwrap_err();
        assert!(error.to_string().contains("over the limit of 10000; save them"), "{error}");
        assert_eq!(large.count().unwrap(), 8);
    }
}

#[test]
fn a_task_reports_its_times_and_what_it_shuffled_and_spilled() {
    let ctx = on("local[1]").strict(true).memory(4 << 20).build().unwrap();
    let events = Log::of(&ctx);
    let pairs = ctx.parallelize(0..10_000u64, 1).map(|n| (n % 2, "x".repeat(1000)));
    pairs.repartition_and_sort_within_partitions(1).count().unwrap();
    let metrics = events.all().into_iter().filter_map(|event| match event {
        Event::TaskEnded { metrics, .. } => Some(metrics),
        _ => None,
    });
    let [.., map, reduce] = &Vec::from_iter(metrics)[..] else { panic!("too few tasks") };
    assert_eq!((map.shuffle_write_records, reduce.shuffle_read_records), (10_000, 10_000));
    assert!(
        map.shuffle_write_bytes > 0 && reduce.shuffle_read_bytes > 0 && reduce.spilled_bytes > 0
    );
    assert!([map.deserialize_time, map.run_time, map.cpu_time].iter().all(|time| !time.is_zero()));
}
