//! What an author is shown.

use std::time::Duration;

use rdd_conformance::Outcome;

use crate::{policy, shuffle};

#[test]
fn a_failure_shows_the_rule_the_expectation_the_event_and_the_seed() {
    let suite = || shuffle::suite(Some(shuffle::Fault::DropsTheLastBlock)).filter("exactly_once");
    let text = suite().seed(42).run().to_string();
    for part in [
        "rule:     a reader gets each block exactly once (SHF-02)",
        "expected: each block of maps 0..4 for reducers 0..5 once",
        "happened: got 37 of 40; 3 missing, such as [block 9 of map id 1001",
        "seed:     42",
    ] {
        assert!(text.contains(part), "{text}");
    }
    assert!(text.ends_with("0 passed, 1 failed, 0 skipped"), "{text}");
    assert_eq!(suite().seed(42).run().to_string(), text);
    assert_ne!(suite().seed(43).run().to_string().replace("43", "42"), text.replace("43", "42"));
}

#[test]
fn a_hanging_plugin_times_out_and_the_other_checks_are_skipped() {
    let report =
        policy::suite(Some(policy::Fault::Hangs)).timeout(Duration::from_millis(100)).run();
    std::assert_matches!(report.results[0].outcome, Outcome::TimedOut { .. }, "{report}");
    assert!(report.to_string().ends_with("0 passed, 2 failed, 11 skipped"), "{report}");
}

#[test]
fn a_panic_fails_its_check_with_the_message() {
    let report = policy::suite(Some(policy::Fault::Panics)).filter("offered_once").run();
    assert!(!report.succeeded() && report.to_string().contains("out of cheese"), "{report}");
}

#[test]
fn a_skip_shows_as_a_skip_and_is_no_success() {
    let report = shuffle::suite(None).filter("shf-19").run();
    assert!(report.to_string().contains("skip  shuffle/faulty/external_output"), "{report}");
    assert!(report.to_string().ends_with("0 passed, 0 failed, 1 skipped") && !report.succeeded());
}

#[test]
#[should_panic = "a dequeued stage is not offered"]
fn assert_panics_with_the_report() {
    policy::suite(Some(policy::Fault::NeverDequeues)).filter("dequeued").assert();
}
