//! A progress bar, which appears on a terminal once work has taken a second.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

const STEPS: f64 = 10_000.0;

/// The bar is cleared when this is dropped.
pub struct Progress {
    bar: ProgressBar,
    /// The part of the bar that the current task fills: its start and its length.
    part: Arc<Mutex<[f64; 2]>>,
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{bar:30} {percent:>3}% {eta:>4} {msg}")
            .expect("a valid template");
        let bar = ProgressBar::with_draw_target(Some(STEPS as u64), ProgressDrawTarget::hidden())
            .with_style(style);
        Self {
            bar,
            part: Arc::new(Mutex::new([0.0, 1.0])),
        }
    }

    /// Says that the next task does the `items` of `total`.
    pub fn next(&self, items: Range<usize>, total: usize) {
        if let Ok(mut part) = self.part.lock() {
            *part = [items.start, items.len()].map(|count| count as f64 / total as f64);
        }
    }

    /// Shows some advice beside the bar.
    pub fn hint(&self, hint: Option<String>) {
        hint.into_iter().for_each(|hint| self.bar.set_message(hint));
    }

    /// Shows only the time that has passed, for work that cannot tell how far it is.
    pub fn spin(&self, message: &'static str) {
        self.bar.set_style(
            ProgressStyle::with_template("{spinner} {elapsed} {msg}").expect("a valid template"),
        );
        self.bar.set_message(message);
        self.bar.set_draw_target(ProgressDrawTarget::stderr());
        self.bar.enable_steady_tick(Duration::from_millis(200));
    }

    /// What a task tells the fraction that it has done.
    pub fn listener(&self) -> Arc<dyn Fn(f64) + Send + Sync> {
        let bar = self.bar.clone();
        let part = self.part.clone();
        Arc::new(move |fraction: f64| {
            if bar.is_hidden() && bar.elapsed() > Duration::from_secs(1) {
                bar.set_draw_target(ProgressDrawTarget::stderr());
            }
            let [start, len] = part.lock().map_or([0.0, 1.0], |part| *part);
            bar.set_position(
                bar.position()
                    .max(((start + fraction * len) * STEPS) as u64),
            );
        })
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
