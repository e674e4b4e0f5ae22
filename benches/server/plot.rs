//! Plots accuracy against latency.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;

pub struct Point {
    pub name: &'static str,
    pub exact_percent: f64,
    pub median_ms: f64,
    pub p95_ms: f64,
}

pub fn write_svg(points: &[Point], path: &Path) -> Result<()> {
    let area = SVGBackend::new(path, (720, 400)).into_drawing_area();
    area.fill(&WHITE)?;
    let y_max = points.iter().map(|point| point.exact_percent).fold(0.0, f64::max) + 8.0;
    let mut chart = ChartBuilder::on(&area)
        .margin(24)
        .x_label_area_size(44)
        .y_label_area_size(48)
        .build_cartesian_2d((1.0..10_000.0).log_scale(), 0.0..y_max)?;
    let font = ("sans-serif", 15);
    let format_tick = |value: &f64| format!("{value:.0}");
    chart
        .configure_mesh()
        .max_light_lines(0)
        .label_style(font)
        .x_label_formatter(&format_tick)
        .y_label_formatter(&format_tick)
        .x_desc("Latency in milliseconds, from the median to the 95th percentile")
        .y_desc("Exact lines, %")
        .draw()?;
    for (index, Point { name, exact_percent, median_ms, p95_ms }) in points.iter().enumerate() {
        let color = if name.starts_with("retrograph") { RGBColor(0, 102, 204) } else { RGBColor(204, 85, 0) };
        let [median, p95] = [median_ms, p95_ms].map(|latency| (latency.max(1.0), *exact_percent));
        chart.draw_series([PathElement::new([median, p95], color.stroke_width(2))])?;
        let x_offset = if *median_ms > 1000.0 { -6 * name.len() as i32 } else { -4 };
        // Consecutive points have similar accuracy, so their labels alternate between above and below.
        let y_offset = if index % 2 == 0 { -20 } else { 8 };
        let label = Text::new(*name, (x_offset, y_offset), font);
        chart.draw_series([EmptyElement::at(median) + Circle::new((0, 0), 5, color.filled()) + label])?;
    }
    Ok(area.present()?)
}
