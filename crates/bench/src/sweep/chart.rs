//! Bar and line charts as SVG. Each has its own white ground, so it reads the same on a dark page.

use itertools::Itertools;
use plotters::coord::Shift;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::rounded;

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
const FONT: (&str, u32) = ("sans-serif", 15);
/// The least size of the plot in pixels, without its legend.
const SIZE: (u32, u32) = (740, 460);

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Drawn = Result<(), DrawingAreaErrorKind<std::io::Error>>;

pub struct Labels {
    pub title: String,
    pub subtitle: String,
    pub x: String,
    pub y: String,
}

pub struct Series<T> {
    pub name: String,
    pub points: Vec<T>,
}

/// Lines on a logarithmic y axis.
pub struct Lines {
    pub labels: Labels,
    pub series: Vec<Series<[f64; 2]>>,
    /// Whether the x axis is logarithmic too. A zero then stands one step to the left of the rest.
    pub logarithmic: bool,
    /// Places on the x axis to point out.
    pub marks: Vec<(f64, String)>,
}

/// Groups of bars. A bar has the place of its group, and the heights of its solid part and of the whole.
pub struct Bars {
    pub labels: Labels,
    pub groups: Vec<String>,
    pub series: Vec<Series<(usize, [f64; 2])>>,
}

impl Lines {
    pub fn draw(&self) -> String {
        let values = |axis: usize| {
            let all = self
                .series
                .iter()
                .flat_map(|series| &series.points)
                .map(|point| point[axis]);
            all.sorted_by(f64::total_cmp).dedup().collect_vec()
        };
        let [xs, ys] = [0, 1].map(values);
        let positive = xs
            .iter()
            .chain(self.marks.iter().map(|mark| &mark.0))
            .filter(|&&x| x > 0.0);
        let zero = positive.copied().reduce(f64::min).unwrap_or(1.0) / 4.0;
        let scaled = |x: f64| {
            if self.logarithmic {
                x.max(zero).log10()
            } else {
                x
            }
        };
        let [first, last] = [xs.first(), xs.last()].map(|x| scaled(x.copied().unwrap_or(1.0)));
        let margin = (last - first).max(1.0) / 25.0;
        let [least, most] = [ys.first(), ys.last()].map(|y| y.copied().unwrap_or(1.0).max(1e-6));

        // The library labels a logarithmic axis only from a power of ten upwards.
        let floor = 10f64.powf(least.log10().floor());

        page(&self.labels, SIZE.0, &self.series, |area| {
            let heights = (floor..most * 1.5).log_scale();
            let mut chart =
                frame(area).build_cartesian_2d(first - margin..last + margin, heights)?;
            let mut mesh = chart.configure_mesh();
            mesh.x_labels(0)
                .y_labels(8)
                .y_label_formatter(&|y| rounded(*y))
                .light_line_style(BLACK.mix(0.05));
            mesh.label_style(FONT)
                .x_desc(&self.labels.x)
                .y_desc(&self.labels.y)
                .draw()?;
            let ticks = xs.iter().coalesce(|a, b| {
                if scaled(*b) - scaled(*a) < 1.3 * margin {
                    Ok(a)
                } else {
                    Err((a, b))
                }
            });
            for &x in ticks {
                label(
                    area,
                    &x.to_string(),
                    chart.backend_coord(&(scaled(x), floor)),
                    22,
                )?;
            }
            for (index, (x, name)) in (1..).zip(&self.marks) {
                let ends = [floor, most * 1.5].map(|y| (scaled(*x), y));
                chart.draw_series(DashedLineSeries::new(ends, 7, 4, BLACK.into()))?;
                label(area, name, chart.backend_coord(&ends[0]), -16 * index)?;
            }
            for (index, series) in self.series.iter().enumerate() {
                let points = series
                    .points
                    .iter()
                    .map(|&[x, y]| (scaled(x), y.max(least)));
                let style = colour(index).filled().stroke_width(2);
                chart.draw_series(
                    LineSeries::new(points.sorted_by(|a, b| a.0.total_cmp(&b.0)), style)
                        .point_size(3),
                )?;
            }
            Ok(())
        })
    }
}

impl Bars {
    pub fn draw(&self) -> String {
        // Each bar is one unit wide, and one more unit parts the groups.
        let places = self.series.len() + 1;
        let units = places * self.groups.len();
        let width = SIZE.0.max(120 + 34 * units as u32);
        let most = self
            .series
            .iter()
            .flat_map(|series| &series.points)
            .fold(1e-6, |most, bar| bar.1[1].max(most));

        page(&self.labels, width, &self.series, |area| {
            let mut chart = frame(area).build_cartesian_2d(0.0..units as f64, 0.0..1.1 * most)?;
            let mut mesh = chart.configure_mesh();
            mesh.x_labels(0)
                .y_label_formatter(&|y| rounded(*y))
                .light_line_style(TRANSPARENT);
            mesh.label_style(FONT)
                .x_desc(&self.labels.x)
                .y_desc(&self.labels.y)
                .draw()?;
            for (group, name) in self.groups.iter().enumerate() {
                let name = shortened(name, width as usize / 8 / self.groups.len());
                label(
                    area,
                    &name,
                    chart.backend_coord(&((group as f64 + 0.5) * places as f64, 0.0)),
                    22,
                )?;
            }
            for (index, series) in self.series.iter().enumerate() {
                for &(group, [solid, whole]) in &series.points {
                    let x = (group * places + index + 1) as f64;
                    let bar = |(height, opacity)| {
                        Rectangle::new(
                            [(x - 0.45, 0.0), (x + 0.45, height)],
                            colour(index).mix(opacity).filled(),
                        )
                    };
                    chart.draw_series([(whole, 0.35), (solid, 1.0)].map(bar))?;
                    label(area, &rounded(whole), chart.backend_coord(&(x, whole)), -2)?;
                }
            }
            Ok(())
        })
    }
}

/// The ground, the titles and the legend, around a `plot` of this `width`.
fn page<T>(
    labels: &Labels,
    width: u32,
    series: &[Series<T>],
    plot: impl FnOnce(&Area) -> Drawn,
) -> String {
    let names = series
        .iter()
        .map(|series| shortened(&series.name, 60))
        .collect_vec();
    let longest = names
        .iter()
        .map(|name| name.chars().count() as u32)
        .max()
        .unwrap_or(0);
    let size = (
        width + 50 + 7 * longest,
        SIZE.1.max(90 + 20 * names.len() as u32),
    );
    let mut svg = String::new();
    let draw = || {
        let page = SVGBackend::with_string(&mut svg, size).into_drawing_area();
        page.fill(&WHITE)?;
        page.draw(&Text::new(labels.title.as_str(), (80, 14), (FONT.0, 21)))?;
        page.draw(&Text::new(
            shortened(&labels.subtitle, size.0 as usize / 7),
            (80, 40),
            FONT,
        ))?;
        let (left, legend) = page.split_horizontally(width);
        for (index, name) in names
            .into_iter()
            .enumerate()
            .filter(|(_, name)| !name.is_empty())
        {
            let y = 70 + 20 * index as i32;
            legend.draw(&Rectangle::new(
                [(0, y + 4), (24, y + 8)],
                colour(index).filled(),
            ))?;
            legend.draw(&Text::new(name, (30, y), FONT))?;
        }
        plot(&left).and_then(|()| page.present())
    };
    draw().expect("a string takes any drawing");
    svg
}

fn frame<'a, 'b, 'c>(area: &'a Area<'c>) -> ChartBuilder<'a, 'b, SVGBackend<'c>> {
    let mut builder = ChartBuilder::on(area);
    builder
        .margin_top(70)
        .margin_left(12)
        .margin_right(20)
        .margin_bottom(10)
        .x_label_area_size(50)
        .y_label_area_size(68);
    builder
}

/// Draws text that is centred on a pixel, and stands `below` it by so many more.
fn label(area: &Area, text: &str, (x, y): (i32, i32), below: i32) -> Drawn {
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
