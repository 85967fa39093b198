//! A filter over millions of rows that does a slice of its work in each frame, and keeps up with a live trace.

use clscope_timeline::Column;

const ROWS_PER_FRAME: usize = 200_000;

#[derive(Default)]
pub struct Scan {
    /// The rows that passed, in order.
    pub hits: Column,
    next: usize,
    total: usize,
}

impl Scan {
    pub fn advance(&mut self, context: &egui::Context, total: usize, passes: impl Fn(usize) -> bool) {
        let end = total.min(self.next + ROWS_PER_FRAME);
        (self.next..end).filter(|&row| passes(row)).for_each(|row| self.hits.push(row as i64));
        (self.next, self.total) = (end.max(self.next), total);
        if !self.is_done() {
            context.request_repaint();
        }
    }

    pub fn is_done(&self) -> bool {
        self.next >= self.total
    }

    /// How many hits come before `row`.
    pub fn rank(&self, row: usize) -> usize {
        self.hits.partition_point(|hit| (hit as usize) < row)
    }
}
