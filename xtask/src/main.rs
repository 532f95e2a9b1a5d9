//! The project's checks and benchmarks: `cargo xtask --help`.
//!
//! This binary links none of our crates. A command that needs the engine is an unpublished package
//! under `tools/`, started with [`workspace::run_tool`].

#![forbid(unsafe_code)]

mod bench;
mod conformance;
mod deps;
mod new_plugin;
mod rules;
mod workspace;

use std::process::ExitCode;

type Result<T = ExitCode> = std::result::Result<T, Box<dyn std::error::Error>>;

struct Command {
    name: &'static str,
    arguments: &'static str,
    summary: &'static str,
    run: fn(&[String]) -> Result,
}

const COMMANDS: &[Command] = &[
    Command {
        name: "bench",
        arguments: "[runner options]",
        summary: "Times the engine beside its peers; yardstick/README.md lists the options",
        run: bench::run,
    },
    Command {
        name: "operations",
        arguments: "[--records N] [--alone] [FILTER...] | limits [FILTER]",
        summary: "Times each operation beside a plain rayon version, or the engine at its limits",
        run: |arguments| workspace::run_optimised_tool("rdd-operations", arguments),
    },
    Command {
        name: "chaos",
        arguments: "[--seed N] [--runs N]",
        summary: "Runs jobs under injected faults and checks their answers; it honours RDD_MASTER",
        run: |arguments| workspace::run_tool("rdd-chaos", arguments),
    },
    Command {
        name: "conformance",
        arguments: "[--plugin-path DIR] [--list] [--seed N] [--timeout SECONDS] [FILTER]",
        summary: "Runs the suites on every linked plugin, or on the plugins of the crate in DIR",
        run: conformance::run,
    },
    Command {
        name: "new-plugin",
        arguments: "shuffle|processor|storage|policy|backend|rdd DIR",
        summary: "Starts a crate in DIR with a plugin that passes its suite",
        run: new_plugin::run,
    },
    Command {
        name: "deps",
        arguments: "",
        summary: "Checks that no crate depends on what it must not know",
        run: deps::run,
    },
    Command {
        name: "oracle",
        arguments: "FILE",
        summary: "Runs a file of cases recorded from Spark, under the settings in the environment",
        run: |arguments| workspace::run_tool("rdd-oracle", arguments),
    },
    Command {
        name: "rules",
        arguments: "[--check]",
        summary: "Lists each rule of docs/behaviour.md with its tests; --check fails on one with none",
        run: rules::run,
    },
    Command {
        name: "simulate",
        arguments: "[--seed N] [--runs N] | --scale",
        summary: "Runs the scheduler through seeded schedules of faults, or times it on a huge shuffle",
        run: |arguments| workspace::run_optimised_tool("rdd-simulate", arguments),
    },
];

impl Command {
    fn help(&self) -> String {
        let usage = format!("cargo xtask {} {}", self.name, self.arguments);
        format!("{}\n    {}", usage.trim_end(), self.summary)
    }
}

fn main() -> ExitCode {
    dispatch().unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::FAILURE
    })
}

fn dispatch() -> Result {
    let text = std::env::args_os().skip(1).map(|argument| argument.into_string());
    let arguments: Vec<_> = text
        .collect::<std::result::Result<_, _>>()
        .map_err(|argument| format!("the argument {argument:?} is not UTF-8"))?;
    let is_help = |argument: &String| matches!(argument.as_str(), "-h" | "--help");
    let all = || Vec::from_iter(COMMANDS.iter().map(Command::help)).join("\n");
    let Some((name, rest)) = arguments.split_first().filter(|(name, _)| !is_help(name)) else {
        println!("{}", all());
        return Ok(ExitCode::SUCCESS);
    };
    let command = COMMANDS.iter().find(|command| command.name == name);
    let command =
        command.ok_or_else(|| format!("`{name}` is none of these commands:\n{}", all()))?;
    if rest.iter().any(is_help) {
        println!("{}", command.help());
        return Ok(ExitCode::SUCCESS);
    }
    (command.run)(rest)
}
