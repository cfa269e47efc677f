//! A Markdown text with its plots, and the same as one HTML page that loads nothing else.

use std::fs;
use std::path::Path;

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use serde::Serialize;

use super::template;
use crate::error::{Error, Result};
use crate::model::text;
use crate::store::files;

const FOLDER: &str = "plots";
const LONGEST_NAME: usize = 60;

/// More would make the page slow to open.
const MOST_PLOTS: usize = 24;

pub struct Document {
    /// `report` gives `report.md`, `report.html` and `plots/report-*.svg`.
    stem: &'static str,
    /// Each one's path and SVG.
    plots: Vec<(String, String)>,
}

/// What a template needs to show them.
#[derive(Default, Serialize)]
pub struct Plots {
    shown: Vec<Plot>,
    left_out: usize,
}

#[derive(Serialize)]
struct Plot {
    title: String,
    path: String,
}

impl Document {
    pub fn new(stem: &'static str) -> Self {
        Self { stem, plots: Vec::new() }
    }

    /// `draw` gives a subject's title and SVG.
    pub fn add_plots<T>(&mut self, subjects: &[T], draw: impl Fn(&T) -> (String, String)) -> Plots {
        let shown = subjects.iter().take(MOST_PLOTS).map(draw).map(|(title, svg)| {
            let (number, name) = (self.plots.len() + 1, text::mend_name(&title));
            let path = format!("{FOLDER}/{}-{number:02}-{name:.LONGEST_NAME$}.svg", self.stem);
            self.plots.push((path.clone(), svg));
            Plot { title, path }
        });
        Plots { shown: shown.collect(), left_out: subjects.len().saturating_sub(MOST_PLOTS) }
    }

    /// Renders the built-in template of this name, and writes the Markdown, the page and the plots.
    pub fn publish(&self, directory: &Path, title: &str, context: &impl Serialize) -> Result<()> {
        let markdown = template::render(&format!("{}.md", self.stem), context)?;
        self.write(directory, &markdown, &self.html(title, &markdown)?)
    }

    /// The page for a Markdown text, with this document's plots in place of their images.
    pub fn html(&self, title: &str, markdown: &str) -> Result<String> {
        let mut events = Parser::new_ext(markdown, Options::ENABLE_TABLES);
        let inlined = std::iter::from_fn(|| {
            let event = events.next()?;
            if let Event::Start(Tag::Image { dest_url, .. }) = &event
                && let Some((_, svg)) = self.plots.iter().find(|(path, _)| **path == **dest_url)
            {
                events.find(|event| *event == Event::End(TagEnd::Image));
                return Some(Event::InlineHtml(svg.as_str().into()));
            }
            Some(event)
        });
        let mut body = String::new();
        pulldown_cmark::html::push_html(&mut body, inlined);
        let context = serde_json::json!({
            "title": text::one_line(title),
            "content": body,
            "style": include_str!("../../templates/page/style.css"),
            "script": include_str!("../../templates/page/script.js"),
        });
        template::render("page/page.html", &context)
    }

    pub fn write(&self, directory: &Path, markdown: &str, html: &str) -> Result<()> {
        let folder = directory.join(FOLDER);
        if !self.plots.is_empty() {
            fs::create_dir_all(&folder).map_err(|error| Error::writing(&folder, error))?;
        }
        self.plots.iter().try_for_each(|(path, svg)| files::replace(&directory.join(path), svg))?;
        files::replace(&directory.join(format!("{}.html", self.stem)), html)?;
        files::replace(&directory.join(format!("{}.md", self.stem)), markdown)?;
        let found = fs::read_dir(&folder).into_iter().flatten().flatten();
        let mut stale = found.filter(|entry| self.is_stale(&entry.file_name().to_string_lossy()));
        stale.try_for_each(|entry| {
            fs::remove_file(entry.path()).map_err(|error| Error::writing(&entry.path(), error))
        })
    }

    /// Whether an earlier version of this document drew the file, and this one does not.
    fn is_stale(&self, file: &str) -> bool {
        let number = file.strip_prefix(self.stem).and_then(|rest| rest.split('-').nth(1));
        number.is_some_and(|number| number.parse::<u8>().is_ok())
            && file.ends_with(".svg")
            && !self.plots.iter().any(|(path, _)| Path::new(path).ends_with(file))
    }
}
