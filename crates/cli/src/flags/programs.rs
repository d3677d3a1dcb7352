//! A subcommand for each program of a registry, and a flag for each of its parameters.

use std::ffi::OsString;

use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};
use quorate_dsl::{Arguments, Description, Form, Parameter};

/// Makes `command` take one of `programs`.
pub fn offer(command: Command, programs: &[Description]) -> Command {
    let subcommand = |(place, program): (usize, &Description)| {
        Command::new(program.name)
            .about(program.about)
            .args(flags(program.parameters))
            .display_order(place)
    };
    command
        .subcommands(programs.iter().enumerate().map(subcommand))
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommand_value_name("PROGRAM")
        .subcommand_help_heading("Programs")
}

pub fn flags(parameters: &[Parameter]) -> impl Iterator<Item = Arg> {
    parameters.iter().map(|&Parameter { name, form, help }| {
        let flag = Arg::new(name)
            .help(help)
            .value_parser(value_parser!(OsString));
        match form {
            Form::Text => flag.long(name).value_name("TEXT").allow_hyphen_values(true),
            Form::Number => flag.long(name).value_name("N"),
            Form::Switch => flag
                .long(name)
                .value_name("true|false")
                .num_args(0..=1)
                .require_equals(true)
                .default_missing_value("true"),
            Form::File => flag.value_name("FILE"),
            Form::Private => flag
                .long(name)
                .value_name("VALUE")
                .action(ArgAction::Append),
        }
    })
}

/// What was `given` for these `parameters`.
pub fn read(parameters: &[Parameter], given: &ArgMatches) -> Arguments {
    let mut arguments = Arguments::default();
    for Parameter { name, form, .. } in parameters {
        for value in given.try_get_raw(name).into_iter().flatten().flatten() {
            match form {
                Form::Text | Form::Number | Form::Switch => arguments.set(name, value),
                Form::File => arguments.path = Some(value.into()),
                Form::Private => arguments.private.push(value.to_string_lossy().into()),
            }
        }
    }
    arguments
}

/// The one of `programs` that was `given` as a subcommand, with its arguments.
pub fn chosen(programs: &[Description], given: &ArgMatches) -> Arguments {
    let (name, given) = given.subcommand().expect("a program is required");
    let parameters = programs
        .iter()
        .find(|program| program.name == name)
        .map(|program| program.parameters);
    let mut arguments = read(parameters.unwrap_or_default(), given);
    arguments.program = name.into();
    arguments
}
