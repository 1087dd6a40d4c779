//! The table that is printed, a row at a time.

use std::time::Duration;

#[derive(Clone, Copy)]
pub enum Goal {
    AtMost(f64),
    AtLeast(f64),
}

impl Goal {
    fn judge(self, figure: f64, unit: &str) -> String {
        let (words, goal, is_met) = match self {
            Self::AtMost(goal) => ("at most", goal, figure <= goal),
            Self::AtLeast(goal) => ("at least", goal, figure >= goal),
        };
        format!("{words} {}{unit} | {}", rounded(goal), if is_met { "yes" } else { "**no**" })
    }
}

pub fn describe_machine() {
    let processors = std::fs::read_to_string("/proc/cpuinfo").unwrap();
    let model = processors.lines().find_map(|line| line.strip_prefix("model name")).unwrap_or_default();
    let cores = std::thread::available_parallelism().unwrap();
    println!("{cores} cores of {}", model.trim_start_matches([' ', '\t', ':']));
}

pub fn begin(title: &str) {
    println!("\n## {title}\n");
    println!("| What | Figure | Floor | Ratio | Goal | Met |\n|---|--:|--:|--:|---|---|");
}

/// The goal is for the ratio of the two.
pub fn against(what: &str, figure: f64, floor: f64, unit: &str, goal: Goal) {
    pair(what, figure, floor, unit, &goal.judge(figure / floor, ""));
}

/// The goal is for the figure itself.
pub fn beside(what: &str, figure: f64, floor: f64, unit: &str, goal: Goal) {
    pair(what, figure, floor, unit, &goal.judge(figure, unit));
}

fn pair(what: &str, figure: f64, floor: f64, unit: &str, verdict: &str) {
    println!(
        "| {what} | {}{unit} | {}{unit} | {:.2} | {verdict} |",
        rounded(figure),
        rounded(floor),
        figure / floor
    );
}

pub fn alone(what: &str, figure: f64, unit: &str, goal: Option<Goal>) {
    let verdict = goal.map_or(" | ".into(), |goal| goal.judge(figure, unit));
    println!("| {what} | {}{unit} | | | {verdict} |", rounded(figure));
}

fn rounded(figure: f64) -> String {
    match figure {
        100.0.. => format!("{figure:.0}"),
        10.0.. => format!("{}", (figure * 10.0).round() / 10.0),
        _ => format!("{}", (figure * 100.0).round() / 100.0),
    }
}

#[derive(Default)]
pub struct Samples(Vec<Duration>);

impl Samples {
    pub fn add(&mut self, took: Duration) {
        self.0.push(took);
    }

    /// In milliseconds.
    pub fn percentile(&mut self, percent: usize) -> f64 {
        self.0.sort();
        self.0[(self.0.len() * percent).div_ceil(100) - 1].as_secs_f64() * 1000.0
    }

    pub fn median(&mut self) -> f64 {
        self.percentile(50)
    }
}
