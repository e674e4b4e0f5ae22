//! Formats the report as plain-text tables. Sections without cases are omitted.

use std::fmt::{self, Display, Formatter};

use super::report::{BodyRow, BodyTable, DraftSummary, LineTable, Report, Score, TriggerRow};

const COLUMN_WIDTH: usize = 24;

impl Display for Report {
    fn fmt(&self, output: &mut Formatter) -> fmt::Result {
        write!(output, "Exact matches in percent (difference from the first row ± one standard error)")?;
        write_line_table(output, "Any line", &self.lines)?;
        write_line_table(output, "The only use of a member that another file defines", &self.members)?;
        write_line_table(output, "Directly below a comment", &self.comments)?;
        write_body_table(output, &self.bodies)?;
        if self.lines.line_count > 0 {
            write_trigger_table(output, &self.automatic_trigger)?;
            write_draft_summary(output, &self.drafts)?;
        }
        Ok(())
    }
}

fn write_line_table(output: &mut Formatter, title: &str, table: &LineTable) -> fmt::Result {
    if table.line_count == 0 {
        return Ok(());
    }
    write!(output, "\n\n{title}, {} lines\n", table.line_count)?;
    let member_heading = if table.variants[0].at_member.is_some() { "cursor at the member" } else { "" };
    write_row(output, "", ["line missing", "function unwritten", member_heading])?;
    for (row_index, row) in table.variants.iter().enumerate() {
        let format_score = |Score { exact, difference, standard_error }: &Score| match row_index {
            0 => format!("{exact:.1}"),
            _ => format!("{exact:.1} ({difference:+.1} ± {standard_error:.1})"),
        };
        let scores = [&row.line_masked, &row.function_masked].into_iter().chain(&row.at_member);
        write_row(output, row.name, scores.map(format_score))?;
    }
    Ok(())
}

fn write_row(output: &mut Formatter, name: &str, cells: impl IntoIterator<Item: Display>) -> fmt::Result {
    let cells: String = cells.into_iter().map(|cell| format!("{cell:<COLUMN_WIDTH$}")).collect();
    write!(output, "\n{name:COLUMN_WIDTH$}{}", cells.trim_end())
}

fn write_body_table(output: &mut Formatter, table: &BodyTable) -> fmt::Result {
    if table.function_count == 0 {
        return Ok(());
    }
    write!(output, "\n\nBodies from their docstrings, {} functions\n", table.function_count)?;
    for BodyRow { name, bleu, exact } in &table.variants {
        write_row(output, name, [format!("BLEU {bleu:.1}, exact {exact:.1}%")])?;
    }
    Ok(())
}

fn write_trigger_table(output: &mut Formatter, rows: &[TriggerRow]) -> fmt::Result {
    write!(output, "\n\nAutomatic trigger, with the line missing\n")?;
    for TriggerRow { confidence, shown, precision, saved } in rows {
        let cell = format!("shown for {shown:.1}% of lines, {precision:.1}% correct, {saved:.1}% of characters saved");
        write_row(output, &format!("confidence {confidence}"), [cell])?;
    }
    Ok(())
}

fn write_draft_summary(output: &mut Formatter, summary: &DraftSummary) -> fmt::Result {
    let DraftSummary { line_count, with, without, divergence_margins: margins } = summary;
    write!(output, "\n\nSpeculative decoding, {line_count} lines\n")?;
    for (name, cost) in [("with drafts", with), ("without drafts", without)] {
        let cell = format!("{:.1} backbone passes per line, median {:.0} ms", cost.mean_passes, cost.median_ms);
        write_row(output, name, [cell])?;
    }
    write_row(output, "lines that differ", [margins.len()])?;
    if let (Some(median), Some(maximum)) = (margins.get(margins.len() / 2), margins.last()) {
        write!(output, "; probability margin at the divergence: median {median:.3}, maximum {maximum:.3}")?;
    }
    Ok(())
}
