use std::io::Write;
use std::process::Command;

use rdd_ui::{History, LogError};

use crate::{count_once, figures_of, history_of, log_of};

fn refusal(log: &str) -> LogError {
    let mut history = History::default();
    match history.write_all(log.as_bytes()) {
        Ok(()) => history.finish().unwrap_err(),
        Err(error) => error.downcast().unwrap(),
    }
}

#[test]
fn a_log_that_is_cut_anywhere_after_its_first_line_can_be_read() {
    let log = log_of(count_once);
    let inside_a_character = log.find('é').unwrap() + 1;
    for end in (log.find('\n').unwrap()..log.len() - 1).step_by(23).chain([inside_a_character]) {
        assert_eq!(figures_of(&log.as_bytes()[..end])["ended"], false);
    }
    assert_eq!(figures_of(log.trim_end())["ended"], true);
}

#[test]
fn windows_line_ends_a_byte_order_mark_and_blank_lines_change_nothing() {
    let log = log_of(count_once);
    assert_eq!(figures_of(format!("\u{feff}{}", log.replace('\n', "\r\n\r\n"))), figures_of(log));
}

#[test]
fn what_is_not_one_whole_log_is_refused() {
    let log = log_of(count_once);
    std::assert_matches!(refusal(""), LogError::NotALog);
    std::assert_matches!(refusal("a,b\n1,2\n"), LogError::NotALog);
    std::assert_matches!(refusal(&log.repeat(2)), LogError::SecondLog(_));
    let newer = log.replace(r#"Log Version":1"#, r#"Log Version":2"#);
    std::assert_matches!(refusal(&newer), LogError::TooNew(2));
    std::assert_matches!(refusal(&log.replace("App Name", "")), LogError::Damaged { line: 4, .. });
    let nested = format!(r#"{log}{{"Event":{}"#, "[".repeat(100_000));
    std::assert_matches!(refusal(&nested), LogError::Damaged { .. });
}

#[test]
fn a_name_cannot_end_the_element_that_holds_the_figures() {
    let html = history_of(log_of(count_once).as_bytes()).to_html();
    assert!(html.contains(r"\u003c/script>\u003c!-- é"));
    assert_eq!(html.matches("</script").count(), 2);
}

#[test]
fn the_command_writes_a_page_from_a_folder_and_never_over_a_log() {
    let (folder, log) = (tempfile::tempdir().unwrap(), log_of(count_once));
    std::fs::write(folder.path().join("app-1"), &log).unwrap();
    let html = |from, to| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rdd-ui"));
        command.args(["html", from, to]).current_dir(&folder).output().unwrap().status.success()
    };
    assert!(!html("app-1", "app-1") && !html("missing", "page.html") && html(".", "page.html"));
    let page = std::fs::read_to_string(folder.path().join("page.html")).unwrap();
    assert_eq!(page, history_of(log.as_bytes()).to_html());
}
