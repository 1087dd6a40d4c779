//! Lays out the drawing of a stack. Each component stands one row below the lowest of those that it depends on.

use crate::portal::ComponentStatus;

pub const NODE_WIDTH: usize = 140;
pub const NODE_HEIGHT: usize = 50;
const COLUMN: usize = NODE_WIDTH + 20;
const ROW: usize = NODE_HEIGHT + 34;
/// Leaves room for the boxes' outlines.
const MARGIN: usize = 2;
/// How far an arrow that passes other rows swings out beside them.
const DETOUR: usize = 44;

pub struct Graph {
    pub width: usize,
    pub height: usize,
    /// The top left corner of each component, in their order.
    pub nodes: Vec<(usize, usize)>,
    /// SVG paths.
    pub edges: Vec<String>,
}

impl Graph {
    pub fn of(components: &[ComponentStatus]) -> Self {
        let index_of = |name: &String| components.iter().position(|other| other.component == *name);
        let arrows: Vec<_> = (components.iter().enumerate())
            .flat_map(|(to, component)| {
                component.after.iter().filter_map(index_of).map(move |from| (from, to))
            })
            .collect();
        // Components that are being removed are listed in reverse, so one pass is not enough.
        let mut rows = vec![0; components.len()];
        for (from, to) in arrows.iter().cycle().take(arrows.len() * components.len()) {
            rows[*to] = rows[*to].max(rows[*from] + 1);
        }
        let in_row = |row: usize, rows: &[usize]| rows.iter().filter(|other| **other == row).count();
        let widest = rows.iter().map(|row| in_row(*row, &rows)).max().unwrap_or(1);
        let corner = |(index, row): (usize, &usize)| {
            let indent = (widest - in_row(*row, &rows)) * COLUMN / 2;
            (MARGIN + indent + in_row(*row, &rows[..index]) * COLUMN, MARGIN + row * ROW)
        };
        let nodes: Vec<_> = rows.iter().enumerate().map(corner).collect();
        let right = MARGIN + (widest - 1) * COLUMN + NODE_WIDTH;
        let is_long = |(from, to): &(usize, usize)| rows[*to] > rows[*from] + 1;
        let edge = |arrow @ (from, to): &(usize, usize)| {
            let ((x1, y1), (x2, y2)) = (nodes[*from], nodes[*to]);
            if is_long(arrow) {
                let (y1, y2, out) = (y1 + NODE_HEIGHT / 2, y2 + NODE_HEIGHT / 2, right + DETOUR);
                return format!("M{} {y1}C{out} {y1} {out} {y2} {} {y2}", x1 + NODE_WIDTH, x2 + NODE_WIDTH);
            }
            let (x1, x2, y1) = (x1 + NODE_WIDTH / 2, x2 + NODE_WIDTH / 2, y1 + NODE_HEIGHT);
            let middle = y1.midpoint(y2);
            format!("M{x1} {y1}C{x1} {middle} {x2} {middle} {x2} {y2}")
        };
        Self {
            width: right + MARGIN + if arrows.iter().any(is_long) { DETOUR } else { 0 },
            height: rows.iter().max().map_or(0, |last| last * ROW + NODE_HEIGHT + 2 * MARGIN),
            edges: arrows.iter().map(edge).collect(),
            nodes,
        }
    }
}
