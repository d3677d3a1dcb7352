//! A table as Markdown and as LaTeX. Whatever its entries hold stays text in both.

use itertools::Itertools;
use tabled::builder::Builder;
use tabled::settings::object::Columns;
use tabled::settings::{Alignment, Style};

/// Labels on the left, and figures on the right.
pub struct Grid {
    /// The number of columns that hold labels.
    labels: usize,
    /// The headings come first.
    rows: Vec<Vec<Entry>>,
}

#[derive(Clone)]
pub struct Entry {
    pub text: String,
    pub is_bold: bool,
}

impl Entry {
    pub fn bold(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            is_bold: true,
        }
    }
}

impl<T: Into<String>> From<T> for Entry {
    fn from(text: T) -> Self {
        Self {
            text: text.into(),
            is_bold: false,
        }
    }
}

impl Grid {
    pub fn new(labels: usize, headings: impl IntoIterator<Item: Into<Entry>>) -> Self {
        Self {
            labels,
            rows: vec![headings.into_iter().map_into().collect()],
        }
    }

    /// Adds a row, with a dash for each figure that is missing.
    pub fn push(
        &mut self,
        labels: impl IntoIterator<Item: Into<Entry>>,
        figures: impl IntoIterator<Item = Option<Entry>>,
    ) {
        let figures = figures
            .into_iter()
            .map(|figure| figure.unwrap_or("-".into()));
        self.rows
            .push(labels.into_iter().map_into().chain(figures).collect());
    }

    pub fn markdown(&self) -> String {
        let entry = |Entry { text, is_bold }: &Entry| {
            let stars = if *is_bold { "**" } else { "" };
            format!("{stars}{}{stars}", markdown_text(text))
        };
        let mut table =
            Builder::from_iter(self.rows.iter().map(|row| row.iter().map(entry))).build();
        table
            .with(Style::markdown())
            .modify(Columns::new(self.labels..), Alignment::right());
        let mut lines = table.to_string().lines().map(String::from).collect_vec();
        // The colons align the figures on the right.
        let start = lines[1]
            .match_indices('|')
            .nth(self.labels)
            .map_or(0, |(at, _)| at);
        lines[1] = format!(
            "{}{}",
            &lines[1][..start],
            lines[1][start..].replace("--|", "-:|")
        );
        lines.join("\n") + "\n"
    }

    /// It needs the package booktabs.
    pub fn latex(&self) -> String {
        let entry = |Entry { text, is_bold }: &Entry| match is_bold {
            true => format!("\\textbf{{{}}}", latex_text(text)),
            false => latex_text(text),
        };
        let lines = self
            .rows
            .iter()
            .map(|row| row.iter().map(entry).join(" & ") + " \\\\\n")
            .collect_vec();
        let columns: String = (0..self.rows[0].len())
            .map(|column| if column < self.labels { 'l' } else { 'r' })
            .collect();
        format!(
            "\\begin{{tabular}}{{{columns}}}\n\\toprule\n{}\\midrule\n{}\\bottomrule\n\\end{{tabular}}\n",
            lines[0],
            lines[1..].concat()
        )
    }
}

pub fn markdown_text(text: &str) -> String {
    let escaped = |letter: char| match letter {
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '$' => {
            format!("\\{letter}")
        }
        _ if letter.is_control() => "\u{fffd}".into(),
        _ => letter.into(),
    };
    text.chars().map(escaped).collect()
}

/// A letter that LaTeX's default fonts lack is given by its number in Unicode.
pub fn latex_text(text: &str) -> String {
    let escaped = |letter: char| match letter {
        '#' | '$' | '%' | '&' | '_' | '{' | '}' => format!("\\{letter}"),
        // At the start of a row, these would belong to the line break before it.
        '[' | '*' => format!("{{{letter}}}"),
        '\\' => "\\textbackslash{}".into(),
        '^' => "\\textasciicircum{}".into(),
        '~' => "\\textasciitilde{}".into(),
        '<' | '>' | '|' => format!("${letter}$"),
        '±' => "$\\pm$".into(),
        'µ' => "$\\mu$".into(),
        ' '..='~' => letter.into(),
        'À'..='ÿ' if !"ÐÞðþ".contains(letter) => letter.into(),
        _ => format!("U+{:04X}", u32::from(letter)),
    };
    text.chars().map(escaped).collect()
}
