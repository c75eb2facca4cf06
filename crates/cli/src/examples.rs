//! Checks that the examples in `--help` parse, as command lines and as pipelines.

use clap::{CommandFactory, Parser};
use lungaug::core::Pipeline;

use crate::Arguments;

#[test]
fn every_command_has_examples_that_parse() {
    for command in Arguments::command().get_subcommands().filter(|command| !command.is_hide_set()) {
        let help = command.get_after_help().map(ToString::to_string).unwrap_or_default();
        let examples: Vec<_> = help.lines().skip_while(|line| !line.starts_with("Example")).skip(1).collect();
        assert!(!examples.is_empty(), "`{command}` has no example");
        for example in examples {
            let words: Vec<_> = shlex::split(example).unwrap().into_iter().take_while(|word| word != ">").collect();
            assert_eq!(words[..2], ["lungaug", command.get_name()]);
            if let Err(error) = Arguments::try_parse_from(&words) {
                panic!("{example}\n{error}");
            }
            for option in words.windows(2).filter(|pair| pair[0] == "-a") {
                option[1].parse::<Pipeline>().expect(example);
            }
        }
    }
}
