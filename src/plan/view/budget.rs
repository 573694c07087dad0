//! Fits blocks of lines into a number of lines, and counts what does not fit.

use crate::plan::plural;

/// In characters. Longer lines are wrapped at the first, or cut at the second.
const WIDTH: usize = 140;
const LONGEST_LINE: usize = 240;

/// A heading, and the lines below it.
pub type Block = Vec<String>;

/// What was left out.
#[derive(Default)]
pub struct Cuts {
    pub lines: usize,
    pub blocks: usize,
    pub line_ends: usize,
}

/// Indented, and broken at spaces.
pub fn wrapped(text: &str) -> Vec<String> {
    let mut lines = vec!["   ".to_owned()];
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH || line.trim().is_empty() => line.extend([" ", word]),
            _ => lines.push(format!("      {word}")),
        }
    }
    lines
}

/// Short blocks stay whole, and the long ones share the rest alike. If not even the headings fit, the last blocks go.
pub fn fit(mut blocks: Vec<Block>, room: usize, cuts: &mut Cuts) -> Vec<Block> {
    cuts.blocks += blocks.len().saturating_sub(room);
    blocks.truncate(room);
    let size = |most: usize| blocks.iter().map(|block| block.len().min(most)).sum::<usize>();
    let most = (1..=room).rev().find(|most| size(*most) <= room).unwrap_or(1);
    for block in &mut blocks {
        let left_out = block.len().saturating_sub(most);
        block.truncate(most);
        for line in block.iter_mut() {
            if let Some((at, _)) = line.char_indices().nth(LONGEST_LINE) {
                line.replace_range(at.., "…");
                cuts.line_ends += 1;
            }
        }
        if let Some(last) = block.last_mut().filter(|_| left_out > 0) {
            *last += &format!(" … and {}", plural(left_out, "more line"));
            cuts.lines += left_out;
        }
    }
    blocks
}
