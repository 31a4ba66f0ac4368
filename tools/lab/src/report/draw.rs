//! Draws a chart as SVG.

use std::ops::Range;

use anyhow::Result;
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use crate::LONGEST_NAME;
use crate::run::curves::Point;

const SIZE: (u32, u32) = (410, 300);
const FONT: (&str, u32) = ("sans-serif", 16);
/// About the width of a letter, and the height of a line.
const LETTER: (i32, i32) = (7, 18);
/// The first seven are Okabe and Ito's colours, which stay apart for colour-blind readers.
const COLOURS: [RGBColor; 11] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
    RGBColor(150, 150, 150),
    RGBColor(100, 40, 160),
    RGBColor(130, 80, 30),
    RGBColor(170, 190, 0),
];

#[derive(Clone, Copy)]
pub enum Axis {
    Linear(&'static str),
    /// Linear, from about one.
    Ratio(&'static str),
    Log(&'static str),
    /// Percentiles, spread so that 90, 99 and 99.9 are equally far apart.
    Nines,
}

impl Axis {
    pub fn title(self) -> &'static str {
        match self {
            Self::Linear(title) | Self::Ratio(title) | Self::Log(title) => title,
            Self::Nines => "percentile",
        }
    }

    fn position(self, value: f64) -> f64 {
        let position = match self {
            Self::Linear(_) | Self::Ratio(_) => value,
            Self::Log(_) => value.max(1e-3).log10(),
            Self::Nines => -(1.0 - value / 100.0).max(1e-9).log10(),
        };
        // The charting library counts its way to the end of an axis.
        position.clamp(-1e18, 1e18)
    }

    fn label(self, position: f64) -> String {
        let value = match self {
            Self::Linear(_) | Self::Ratio(_) => position,
            // Only whole decades are labelled.
            _ if (position - position.round()).abs() > 1e-6 => return String::new(),
            Self::Log(_) => 10f64.powf(position),
            Self::Nines => 100.0 - 100.0 / 10f64.powf(position),
        };
        ((value * 1e3).round() / 1e3).to_string()
    }

    fn range(self, positions: impl Iterator<Item = f64> + Clone) -> Range<f64> {
        let (low, high) =
            (positions.clone().reduce(f64::min).unwrap_or(0.0), positions.reduce(f64::max).unwrap_or(1.0));
        match self {
            Self::Linear(_) => 0.0..high.max(1e-3) * 1.04,
            Self::Ratio(_) => low.min(1.0) - 0.02..high.max(1.0) * 1.04,
            _ => low.floor()..(high - 1e-6).ceil().max(low.floor() + 1.0),
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Marks {
    Line,
    Dots,
    Both,
}

pub struct Series<'a> {
    name: &'a str,
    colour: RGBColor,
    points: Vec<Point>,
    /// The two ends of each.
    intervals: Vec<[Point; 2]>,
}

impl<'a> Series<'a> {
    pub fn of(name: &'a str, colour: usize, points: &[Point]) -> Self {
        Self { name, colour: COLOURS[colour % COLOURS.len()], points: points.into(), intervals: Vec::new() }
    }

    pub fn with_intervals(
        name: &'a str,
        colour: usize,
        all: impl Iterator<Item = (f64, f64, Option<[f64; 2]>)>,
    ) -> Self {
        let mut series = Self::of(name, colour, &[]);
        for (x, y, interval) in all {
            series.points.push((x, y));
            series.intervals.extend(interval.map(|ends| ends.map(|y| (x, y))));
        }
        series
    }
}

pub struct Plot {
    pub title: &'static str,
    pub x: Axis,
    pub y: Axis,
    pub marks: Marks,
}

impl Plot {
    pub fn draw(&self, mut all: Vec<Series<'_>>) -> Result<String> {
        for series in &mut all {
            let points = series.points.iter_mut().chain(series.intervals.as_flattened_mut());
            points.for_each(|(x, y)| (*x, *y) = (self.x.position(*x), self.y.position(*y)));
        }
        let points = all.iter().flat_map(|series| &series.points);
        let (x, y) =
            (self.x.range(points.clone().map(|point| point.0)), self.y.range(points.map(|point| point.1)));
        let places = legend_places(&all);
        canvas(places.last().map_or(0, |place| place.1 + LETTER.1) as u32, |area| {
            let (area, legend) = area.split_vertically(SIZE.1);
            let mut builder = ChartBuilder::on(&area);
            let mut chart = framed(&mut builder, self.title, 58).build_cartesian_2d(x, y)?;
            let (x_label, y_label) = (|x: &f64| self.x.label(*x), |y: &f64| self.y.label(*y));
            let mut mesh = chart.configure_mesh();
            mesh.max_light_lines(0)
                .bold_line_style(BLACK.mix(0.08))
                .label_style(FONT)
                .x_labels(7)
                .y_labels(7);
            mesh.x_desc(self.x.title()).y_desc(self.y.title());
            mesh.x_label_formatter(&x_label).y_label_formatter(&y_label).draw()?;
            for (Series { name, colour, points, intervals }, (left, top)) in all.iter().zip(places) {
                if self.marks != Marks::Dots {
                    chart.draw_series(LineSeries::new(
                        points.iter().copied(),
                        colour.mix(0.85).stroke_width(2),
                    ))?;
                }
                if self.marks != Marks::Line || points.len() == 1 {
                    let radius = if self.marks == Marks::Both { 3 } else { 2 };
                    chart.draw_series(
                        points.iter().map(|&point| Circle::new(point, radius, colour.mix(0.7).filled())),
                    )?;
                }
                chart.draw_series(intervals.iter().map(|ends| PathElement::new(ends.to_vec(), colour)))?;
                legend.draw(&Rectangle::new([(left, top), (left + 10, top + 10)], colour.filled()))?;
                legend.draw(&Text::new(*name, (left + 14, top), FONT))?;
            }
            Ok(())
        })
    }
}

/// The names flow in lines below the chart.
fn legend_places(all: &[Series<'_>]) -> Vec<(i32, i32)> {
    const MARGIN: i32 = 20;
    let mut next = (MARGIN, 0);
    let place = |series: &Series<'_>| {
        let width = 28 + LETTER.0 * series.name.chars().count() as i32;
        let place = if next.0 > MARGIN && next.0 + width > SIZE.0 as i32 {
            (MARGIN, next.1 + LETTER.1)
        } else {
            next
        };
        next = (place.0 + width, place.1);
        place
    };
    all.iter().map(place).collect()
}

pub struct Bar {
    pub name: String,
    pub colour: usize,
    pub length: f64,
}

/// Horizontal, with the first at the top.
pub fn bars(title: &str, axis: &'static str, bars: &[Bar]) -> Result<String> {
    let (axis, last) = (Axis::Linear(axis), bars.len().max(2) - 1);
    let longest_name = bars.iter().map(|bar| bar.name.chars().count()).max().unwrap_or(0).min(LONGEST_NAME);
    canvas(0, |area| {
        let mut builder = ChartBuilder::on(&area);
        // There is room for the figure after the longest.
        let lengths = axis.range(bars.iter().map(|bar| axis.position(bar.length) * 1.2));
        let builder = framed(&mut builder, title, 10 + LETTER.0 as u32 * longest_name as u32);
        let mut chart = builder.build_cartesian_2d(lengths, (0..last).into_segmented())?;
        let name = |row: &SegmentValue<usize>| match row {
            SegmentValue::CenterOf(row) => {
                bars.get(last - row).map_or(String::new(), |bar| crate::shortened(&bar.name))
            }
            _ => String::new(),
        };
        let length = |x: &f64| axis.label(*x);
        let mut mesh = chart.configure_mesh();
        mesh.disable_y_mesh().x_max_light_lines(0).bold_line_style(BLACK.mix(0.08)).label_style(FONT);
        mesh.x_labels(4).y_labels(last + 1).x_desc(axis.title());
        mesh.x_label_formatter(&length).y_label_formatter(&name).draw()?;
        for (row, bar) in (0..=last).rev().zip(bars) {
            let (style, length) = (COLOURS[bar.colour % COLOURS.len()].filled(), axis.position(bar.length));
            chart.draw_series(Histogram::horizontal(&chart).style(style).margin(4).data([(row, length)]))?;
            let text = format!("\u{a0}{length:.*}", if length < 10.0 { 2 } else { 0 });
            let style = TextStyle::from(FONT).pos(Pos::new(HPos::Left, VPos::Center));
            chart.draw_series([Text::new(text, (length, SegmentValue::CenterOf(row)), style)])?;
        }
        Ok(())
    })
}

type Area<'a> = DrawingArea<SVGBackend<'a>, plotters::coord::Shift>;

fn canvas(legend_height: u32, paint: impl FnOnce(Area<'_>) -> Result<()>) -> Result<String> {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, (SIZE.0, SIZE.1 + legend_height)).into_drawing_area();
    area.fill(&WHITE)?;
    // The document is closed when the area is dropped.
    paint(area)?;
    Ok(svg)
}

fn framed<'c, 'a, 'b, 's>(
    builder: &'c mut ChartBuilder<'a, 'b, SVGBackend<'s>>,
    title: &str,
    label_width: u32,
) -> &'c mut ChartBuilder<'a, 'b, SVGBackend<'s>> {
    builder
        .caption(title, (FONT.0, 20))
        .margin(10)
        .margin_right(20)
        .x_label_area_size(42)
        .y_label_area_size(label_width)
}
