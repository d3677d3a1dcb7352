//! Bar and line charts as SVG. Each has its own white ground, so it reads the same on a dark page.

use std::f64::consts::TAU;

use itertools::Itertools;
use plotters::coord::Shift;
use plotters::element::DashedPathElement;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::rounded;
use crate::statistics::Estimate;

/// Okabe and Ito's colours, which readers with any colour vision can tell apart.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    BLACK,
];
/// Regular polygons that tell series apart in grey too: the corners of each, and how far it is turned.
const MARKERS: [(usize, f64); 6] = [
    (16, 0.0),
    (4, 0.125),
    (3, 0.0),
    (4, 0.0),
    (3, 0.5),
    (5, 0.0),
];
const FONT: (&str, u32) = ("sans-serif", 15);
/// About the width of a letter, and the height of a line, in pixels.
const LETTER: u32 = 7;
const LINE: i32 = 17;
/// The least size of the plot in pixels, without its legend and its notes.
const SIZE: (u32, u32) = (740, 480);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;
type Pixel = (i32, i32);

pub struct Chart {
    pub title: String,
    pub subtitle: String,
    /// The labels of the axes.
    pub x: String,
    pub y: String,
    pub axis: Axis,
    pub series: Vec<Series>,
    /// Places on the x axis to point out.
    pub marks: Vec<(f64, String)>,
    /// Lines under the plot.
    pub notes: Vec<String>,
}

/// The x axis.
pub enum Axis {
    /// Bars in these groups. A point's x is the place of its group.
    Groups(Vec<String>),
    /// Lines, on a logarithmic y axis.
    Linear,
    /// The same, with a logarithmic x axis too. A zero stands one step to the left of the rest.
    Logarithmic,
}

pub struct Series {
    pub name: String,
    pub points: Vec<Point>,
}

pub struct Point {
    pub x: f64,
    /// `None` for a cell that failed, which is a cross on the x axis.
    pub height: Option<Estimate>,
    /// The height up to which a bar has its full colour, if that is not all of it.
    pub solid: Option<f64>,
    /// The letter of its note.
    pub note: Option<char>,
}

impl Chart {
    pub fn draw(&self) -> String {
        let names = self
            .series
            .iter()
            .map(|series| shortened(&series.name, 60))
            .collect_vec();
        let longest = names
            .iter()
            .map(|name| name.chars().count() as u32)
            .max()
            .unwrap_or(0);
        let width = match &self.axis {
            Axis::Groups(groups) => SIZE
                .0
                .max(120 + groups.len() as u32 * (40 * (names.len() as u32 + 1)).max(110)),
            _ => SIZE.0,
        };
        let height = SIZE.1.max(90 + 20 * names.len() as u32);
        let size = (
            width + 50 + LETTER * longest,
            height + 8 + (LINE as usize * self.notes.len()) as u32,
        );
        let mut svg = String::new();
        let draw = || {
            let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
            page.fill(&WHITE)?;
            page.draw(&Text::new(
                shortened(&self.title, 80),
                (80, 14),
                (FONT.0, 21),
            ))?;
            let notes = (0..)
                .map(|line| height as i32 + LINE * line)
                .zip(&self.notes);
            for (y, text) in [(40, &self.subtitle)].into_iter().chain(notes) {
                page.draw(&Text::new(
                    shortened(text, (size.0 / LETTER) as usize),
                    (80, y),
                    FONT,
                ))?;
            }
            for (index, name) in names
                .into_iter()
                .enumerate()
                .filter(|(_, name)| !name.is_empty())
            {
                let (x, y) = (width as i32, 70 + 20 * index as i32);
                page.draw(&PathElement::new(
                    [(x, y + 6), (x + 24, y + 6)],
                    colour(index).stroke_width(2),
                ))?;
                marker(&page, index, (x + 12, y + 6))?;
                page.draw(&Text::new(name, (x + 30, y), FONT))?;
            }
            let area = page.clone().shrink((0, 0), (width, height));
            match &self.axis {
                Axis::Groups(groups) => self.bars(&area, groups)?,
                _ => self.lines(&area)?,
            }
            page.present()
        };
        draw().expect("a string takes any drawing");
        svg
    }

    fn points(&self) -> impl Iterator<Item = &Point> {
        self.series.iter().flat_map(|series| &series.points)
    }

    /// The top of the plot, before its margin. A wide interval is cut off at twice its mean.
    fn highest(&self) -> f64 {
        let top = |height: Estimate| {
            height
                .interval
                .map_or(height.mean, |[_, high]| high.min(2.0 * height.mean))
        };
        self.points()
            .filter_map(|point| point.height)
            .map(top)
            .fold(1e-6, f64::max)
    }

    fn lines(&self, area: &Area) -> Drawn {
        let xs = self
            .points()
            .map(|point| point.x)
            .sorted_by(f64::total_cmp)
            .dedup()
            .collect_vec();
        let positive = xs
            .iter()
            .chain(self.marks.iter().map(|mark| &mark.0))
            .filter(|&&x| x > 0.0);
        let zero = positive.copied().reduce(f64::min).unwrap_or(1.0) / 4.0;
        let scaled = |x: f64| {
            if let Axis::Logarithmic = self.axis {
                x.max(zero).log10()
            } else {
                x
            }
        };
        let [first, last] = [xs.first(), xs.last()].map(|x| scaled(x.copied().unwrap_or(1.0)));
        let margin = (last - first).max(1.0) / 25.0;
        let means = self.points().filter_map(|point| Some(point.height?.mean));
        let least = means
            .filter(|&mean| mean > 0.0)
            .reduce(f64::min)
            .unwrap_or(1e-6);
        let ceiling = 1.5 * self.highest();
        let heights = round_heights(least / 1.1, ceiling);
        let floor = heights[0];

        let mut chart = frame(area)
            .build_cartesian_2d(first - margin..last + margin, (floor..ceiling).log_scale())?;
        let mut mesh = chart.configure_mesh();
        // A logarithmic axis keeps one label of its own, even when none is asked for.
        let blank = |_: &f64| String::new();
        mesh.x_labels(0)
            .y_labels(0)
            .y_label_formatter(&blank)
            .disable_mesh();
        mesh.label_style(FONT)
            .x_desc(&self.x)
            .y_desc(shortened(&self.y, 60))
            .draw()?;
        let pixel = |x: f64, y: f64| chart.backend_coord(&(scaled(x), y.clamp(floor, ceiling)));

        for &height in &heights {
            let [left, right] =
                [first - margin, last + margin].map(|x| chart.backend_coord(&(x, height)));
            area.draw(&PathElement::new([left, right], BLACK.mix(0.15)))?;
            let style = TextStyle::from(FONT).pos(Pos::new(HPos::Right, VPos::Center));
            area.draw_text(&compact(height), &style, (left.0 - 8, left.1))?;
        }
        let ticks = xs.iter().coalesce(|a, b| {
            if scaled(*b) - scaled(*a) < 1.3 * margin {
                Ok(a)
            } else {
                Err((a, b))
            }
        });
        for &x in ticks {
            label(area, &x.to_string(), pixel(x, floor), 22)?;
        }
        for (index, (x, name)) in (1..).zip(&self.marks) {
            let ends = [floor, ceiling].map(|y| pixel(*x, y));
            area.draw(&DashedPathElement::new(ends, 7, 4, BLACK))?;
            label(area, name, ends[1], LINE * index)?;
        }
        for (index, series) in self.series.iter().enumerate() {
            let points = series.points.iter().sorted_by(|a, b| a.x.total_cmp(&b.x));
            let path = points.filter_map(|point| Some(pixel(point.x, point.height?.mean)));
            area.draw(&PathElement::new(
                path.collect_vec(),
                colour(index).stroke_width(2),
            ))?;
            for point in &series.points {
                annotate(area, index, point, colour(index), |y| pixel(point.x, y))?;
                if let Some((note, height)) = point.note.zip(point.height) {
                    let (x, y) = pixel(point.x, height.mean);
                    label(area, &note.to_string(), (x + 15, y), 18)?;
                }
            }
        }
        Ok(())
    }

    fn bars(&self, area: &Area, groups: &[String]) -> Drawn {
        // Each bar is one unit wide, and one more unit parts the groups.
        let places = (self.series.len() + 1) as f64;
        let ceiling = 1.1 * self.highest();
        let mut chart =
            frame(area).build_cartesian_2d(0.0..places * groups.len() as f64, 0.0..ceiling)?;
        let mut mesh = chart.configure_mesh();
        mesh.x_labels(0)
            .y_label_formatter(&|y| compact(*y))
            .light_line_style(TRANSPARENT);
        mesh.label_style(FONT)
            .x_desc(&self.x)
            .y_desc(shortened(&self.y, 60))
            .draw()?;
        let pixel = |x: f64, y: f64| chart.backend_coord(&(x, y.clamp(0.0, ceiling)));

        let room = ((area.dim_in_pixel().0 - 100) / LETTER) as usize / groups.len();
        for (group, name) in groups.iter().enumerate() {
            for (line, part) in (0..).zip(name.splitn(2, ", ")) {
                label(
                    area,
                    &shortened(part, room),
                    pixel((group as f64 + 0.5) * places, 0.0),
                    22 + LINE * line,
                )?;
            }
        }
        for (index, series) in self.series.iter().enumerate() {
            for point in &series.points {
                let x = point.x * places + index as f64 + 1.0;
                if let Some(Estimate { mean, interval, .. }) = point.height {
                    for (height, opacity) in [(mean, 0.35), (point.solid.unwrap_or(mean), 1.0)] {
                        let corners = [pixel(x - 0.45, height), pixel(x + 0.45, 0.0)];
                        area.draw(&Rectangle::new(
                            corners,
                            colour(index).mix(opacity).filled(),
                        ))?;
                    }
                    let note = point.note.map(|note| format!(" {note}"));
                    label(
                        area,
                        &(compact(mean) + &note.unwrap_or_default()),
                        pixel(x, interval.map_or(mean, |[_, high]| high)),
                        -11,
                    )?;
                }
                annotate(area, index, point, BLACK.into(), |y| pixel(x, y))?;
            }
        }
        Ok(())
    }
}

/// Draws the marker of a `point` in the series with this `index`, its error bar in the colour `ink`, and a ring if it has
/// a note. `at` gives the pixel at a height.
fn annotate(
    area: &Area,
    index: usize,
    point: &Point,
    ink: RGBAColor,
    at: impl Fn(f64) -> Pixel,
) -> Drawn {
    let Some(Estimate { mean, interval, .. }) = point.height else {
        let (x, y) = at(0.0);
        return area.draw(&Cross::new((x, y - 8), 6, colour(index).stroke_width(2)));
    };
    if let Some(ends) = interval.map(|ends| ends.map(&at)) {
        area.draw(&PathElement::new(ends, ink))?;
        for (x, y) in ends {
            area.draw(&PathElement::new([(x - 5, y), (x + 5, y)], ink))?;
        }
    }
    let (x, y) = at(mean);
    marker(area, index, (x, y))?;
    point
        .note
        .iter()
        .try_for_each(|_| area.draw(&Circle::new((x, y), 10, ink)))
}

fn marker(area: &Area, series: usize, (x, y): Pixel) -> Drawn {
    let (corners, turn) = MARKERS[series % MARKERS.len()];
    let radius = 4.0 + 7.0 / corners as f64;
    let corner = |place: usize| {
        let (sine, cosine) = (TAU * (turn + place as f64 / corners as f64)).sin_cos();
        (
            x + (radius * sine).round() as i32,
            y - (radius * cosine).round() as i32,
        )
    };
    let outline = (0..=corners).map(corner).collect_vec();
    area.draw(&Polygon::new(outline.clone(), colour(series)))?;
    area.draw(&PathElement::new(outline, BLACK))
}

/// The labels of a logarithmic axis, from `least` or just below it up to `most`. The library would label only the powers of
/// ten, of which a narrow range has one.
fn round_heights(least: f64, most: f64) -> Vec<f64> {
    let digits: &[f64] = if most / least > 1e4 {
        &[1.0]
    } else {
        &[1.0, 2.0, 5.0]
    };
    let powers = least.log10().floor() as i32..=most.log10().ceil() as i32;
    let all = itertools::iproduct!(powers, digits)
        .map(|(power, digit)| digit * 10f64.powi(power))
        .collect_vec();
    let first = all.iter().rposition(|&height| height <= least).unwrap_or(0);
    all[first..]
        .iter()
        .copied()
        .filter(|&height| height <= most)
        .collect()
}

/// A figure in a few letters.
fn compact(value: f64) -> String {
    if value < 1e6 {
        rounded(value)
    } else {
        format!("{value:.2e}")
    }
}

fn frame<'a, 'b, 'c>(area: &'a Area<'c>) -> ChartBuilder<'a, 'b, SVGBackend<'c>> {
    let mut builder = ChartBuilder::on(area);
    builder
        .margin_top(70)
        .margin_left(12)
        .margin_right(20)
        .margin_bottom(10)
        .x_label_area_size(64)
        .y_label_area_size(76);
    builder
}

/// Draws text that is centred on a pixel, and stands `below` it by so many more.
fn label(area: &Area, text: &str, (x, y): Pixel, below: i32) -> Drawn {
    area.draw_text(
        text,
        &TextStyle::from(FONT).pos(Pos::new(HPos::Center, VPos::Bottom)),
        (x, y + below),
    )
}

/// After the seventh series, the colours come again, paler.
fn colour(series: usize) -> RGBAColor {
    COLOURS[series % COLOURS.len()].mix(1.0 / (1 + series / COLOURS.len()) as f64)
}

/// The library escapes markup, but XML has no way to write a control character.
fn shortened(text: &str, most: usize) -> String {
    let text = text.replace(char::is_control, "\u{fffd}");
    if text.chars().count() <= most {
        text
    } else {
        text.chars()
            .take(most.saturating_sub(1))
            .chain(['…'])
            .collect()
    }
}
