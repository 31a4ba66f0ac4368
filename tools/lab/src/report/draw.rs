//! Draws a chart as SVG.

use std::ops::Range;

use anyhow::Result;
use plotters::prelude::*;

const SIZE: (u32, u32) = (620, 330);
const LEGEND_WIDTH: u32 = 130;
const FONT: &str = "sans-serif";
/// A longer series is thinned, keeping its extremes.
const MOST_POINTS: usize = 1200;
/// Okabe and Ito's colours, which stay apart for colour-blind readers.
const COLOURS: [RGBColor; 7] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
    RGBColor(0, 0, 0),
];

pub type Point = (f64, f64);

#[derive(Clone, Copy)]
pub enum Axis {
    Linear(&'static str),
    Log(&'static str),
    /// Percentiles, spread so that 90, 99 and 99.9 are equally far apart.
    Nines,
}

impl Axis {
    fn title(self) -> &'static str {
        match self {
            Self::Linear(title) | Self::Log(title) => title,
            Self::Nines => "percentile",
        }
    }

    fn position(self, value: f64) -> f64 {
        match self {
            Self::Linear(_) => value,
            Self::Log(_) => value.max(1e-3).log10(),
            Self::Nines => -(1.0 - value / 100.0).log10(),
        }
    }

    fn label(self, position: f64) -> String {
        let value = match self {
            Self::Linear(_) => position,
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

pub struct Plot {
    pub title: &'static str,
    pub x: Axis,
    pub y: Axis,
    pub marks: Marks,
}

impl Plot {
    pub fn draw(&self, mut series: Vec<(&str, Vec<Point>)>) -> Result<String> {
        for (_, points) in &mut series {
            *points = thinned(points).map(|(x, y)| (self.x.position(x), self.y.position(y))).collect();
        }
        let points = series.iter().flat_map(|(_, points)| points);
        let (x, y) =
            (self.x.range(points.clone().map(|point| point.0)), self.y.range(points.map(|point| point.1)));
        canvas(|area| {
            let (area, legend) = area.split_horizontally(SIZE.0 - LEGEND_WIDTH);
            let mut builder = ChartBuilder::on(&area);
            let mut chart = framed(&mut builder, self.title, 58).build_cartesian_2d(x, y)?;
            let (x_label, y_label) = (|x: &f64| self.x.label(*x), |y: &f64| self.y.label(*y));
            let mut mesh = chart.configure_mesh();
            mesh.max_light_lines(0)
                .bold_line_style(BLACK.mix(0.08))
                .label_style((FONT, 15))
                .x_labels(8)
                .y_labels(8);
            mesh.x_desc(self.x.title())
                .y_desc(self.y.title())
                .x_label_formatter(&x_label)
                .y_label_formatter(&y_label)
                .draw()?;
            for (index, (name, points)) in series.iter().enumerate() {
                let (colour, row) = (COLOURS[index % COLOURS.len()], 50 + 20 * index as i32);
                if self.marks != Marks::Dots {
                    chart.draw_series(LineSeries::new(
                        points.iter().copied(),
                        colour.mix(0.85).stroke_width(2),
                    ))?;
                }
                if self.marks != Marks::Line || points.len() == 1 {
                    chart.draw_series(
                        points.iter().map(|&point| Circle::new(point, 2, colour.mix(0.7).filled())),
                    )?;
                }
                legend.draw(&Rectangle::new([(0, row), (10, row + 10)], colour.filled()))?;
                legend.draw(&Text::new(name.rsplit('/').next().unwrap_or(name), (15, row), (FONT, 15)))?;
            }
            Ok(())
        })
    }
}

/// Horizontal bars in the colour of the series with this index, the first at the top.
pub fn bars(title: &str, axis: &'static str, series: usize, bars: &[(String, f64)]) -> Result<String> {
    let (axis, last) = (Axis::Linear(axis), bars.len().max(2) - 1);
    canvas(|area| {
        let mut builder = ChartBuilder::on(&area);
        let lengths = axis.range(bars.iter().map(|bar| bar.1));
        let mut chart =
            framed(&mut builder, title, 210).build_cartesian_2d(lengths, (0..last).into_segmented())?;
        let name = |row: &SegmentValue<usize>| match row {
            SegmentValue::CenterOf(row) => bars.get(last - row).map_or(String::new(), |bar| bar.0.clone()),
            _ => String::new(),
        };
        let length = |x: &f64| axis.label(*x);
        let mut mesh = chart.configure_mesh();
        mesh.disable_y_mesh()
            .x_max_light_lines(0)
            .bold_line_style(BLACK.mix(0.08))
            .label_style((FONT, 15))
            .x_labels(6);
        mesh.x_desc(axis.title()).x_label_formatter(&length).y_label_formatter(&name).draw()?;
        let rows = bars.iter().enumerate().map(|(index, bar)| (last - index, bar.1));
        chart.draw_series(
            Histogram::horizontal(&chart)
                .style(COLOURS[series % COLOURS.len()].filled())
                .margin(4)
                .data(rows),
        )?;
        Ok(())
    })
}

type Area<'a> = DrawingArea<SVGBackend<'a>, plotters::coord::Shift>;

fn canvas(paint: impl FnOnce(Area<'_>) -> Result<()>) -> Result<String> {
    let mut svg = String::new();
    let area = SVGBackend::with_string(&mut svg, SIZE).into_drawing_area();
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
    builder.caption(title, (FONT, 19)).margin(12).x_label_area_size(42).y_label_area_size(label_width)
}

fn thinned(points: &[Point]) -> impl Iterator<Item = Point> + use<> {
    let mut kept = Vec::new();
    for run in points.chunks(points.len().div_ceil(MOST_POINTS / 2).max(1)) {
        let by_height = |&left: &usize, &right: &usize| run[left].1.total_cmp(&run[right].1);
        let extremes = [(0..run.len()).min_by(by_height), (0..run.len()).max_by(by_height)];
        kept.extend((0..run.len()).filter(|&index| extremes.contains(&Some(index))).map(|index| run[index]));
    }
    kept.into_iter()
}
