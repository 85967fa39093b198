//! Random kernels. They end, stay inside their buffers, and set bits in every byte that they write.

use super::numbers::{LIMIT, Number, Numbers};

pub const PARAMETERS: &str = "global int *a, global int *b, global const int *data, int n, int m, uint s";
pub const HELPERS: &str = "#define V 0x11111111
typedef struct { short first; int second; char third; } Record;
typedef struct { int tag; global int *pointer; } Holder;
int scaled(int x, int by) { return x * by; }
global int *moved(global int *p, int by) { return p + by; }
void put(global int *p, int i) { p[i] = V; }
void put_below(Holder holder, int i) { if (i >= holder.tag) return; holder.pointer[i] = V; }
void aim(global int **p, global int *at) { *p = at; }
";

/// What loops may count up to, from as far below zero.
const LOOP_LIMIT: i64 = 30;

pub struct Body {
    pub text: String,
    /// A compiler may write a vector's other lanes back as they were.
    pub writes_lanes: bool,
}

pub fn body(seed: u64) -> Body {
    let mut rng = fastrand::Rng::with_seed(seed);
    let (is_plain, depth) = (rng.bool(), rng.u32(0..4));
    let numbers = Numbers { rng, variables: Vec::new(), is_plain };
    let mut writer = Writer { numbers, names: 0, loops: 0, writes_lanes: false };
    Body { text: writer.block(depth), writes_lanes: writer.writes_lanes }
}

struct Writer {
    numbers: Numbers,
    names: u32,
    /// How many loops are around this point.
    loops: u32,
    writes_lanes: bool,
}

impl Writer {
    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names)
    }

    fn choose(&mut self, plain: u8, all: u8) -> u8 {
        self.numbers.rng.u8(..if self.numbers.is_plain { plain } else { all })
    }

    fn block(&mut self, depth: u32) -> String {
        let scope = self.numbers.variables.len();
        let mut text = String::new();
        for _ in 0..self.numbers.rng.u8(..3) {
            text += &self.preamble();
        }
        for _ in 0..self.numbers.pick(&[1, 1, 1, 2]) {
            text += &if depth == 0 { self.write() } else { self.statement(depth - 1) };
        }
        self.numbers.variables.truncate(scope);
        format!("{{\n{text}}}\n")
    }

    /// A variable, or a way out.
    fn preamble(&mut self) -> String {
        let (name, condition) = (self.name("v"), self.numbers.condition(1));
        let (first, second) = (self.numbers.number(1), self.numbers.number(1));
        let (text, variable) = match self.choose(4, 9) {
            0 => return format!("if ({condition}) return;\n"),
            4 if self.loops > 0 => return format!("if ({condition}) break;\n"),
            5 if self.loops > 0 => return format!("if ({condition}) continue;\n"),
            6 => (format!("int {name} = {first}; if ({condition}) {name} = {second};\n"), first.either(name, &second)),
            7 => {
                let text = format!("int {name}[2] = {{{first}, {second}}};\n");
                (text, first.either(format!("{name}[{}]", self.numbers.pick(&["0", "1", "n & 1"])), &second))
            }
            _ => {
                let ty = self.numbers.pick(&["int", "int", "uint", "size_t", "long", "short"]);
                (format!("{ty} {name} = {first};\n"), Number { text: format!("(int){name}"), ..first })
            }
        };
        self.numbers.variables.push(variable);
        text
    }

    fn statement(&mut self, depth: u32) -> String {
        let condition = self.numbers.condition(1);
        match self.choose(5, 9) {
            0..3 if self.loops < 2 => self.repeat(depth),
            5 => format!("if ({condition}) {} else {}", self.block(depth), self.block(depth)),
            6 => {
                let (selector, [first, second, rest]) =
                    (self.numbers.number(1), [depth, 0, 0].map(|it| self.block(it)));
                format!("switch ({selector}) {{\ncase 1: {first} case 2: case 5: {second} break;\ndefault: {rest}}}\n")
            }
            7 => {
                let label = self.name("skip");
                format!("if ({condition}) goto {label};\n{}{label}:;\n", self.block(depth))
            }
            _ => format!("if ({condition}) {}", self.block(depth)),
        }
    }

    fn repeat(&mut self, depth: u32) -> String {
        let (i, other) = (self.name("i"), self.name("w"));
        let from = self.numbers.within(LOOP_LIMIT, 1);
        let to = if self.numbers.rng.bool() { self.numbers.uniform() } else { self.numbers.within(LOOP_LIMIT, 1) };
        let step = self.numbers.pick(&["1", "1", "2", "3", "(int)s", "(int)get_global_size(0)"]);
        let (less, more) = self.numbers.pick(&[("<", ">"), ("<=", ">=")]);
        let kind = self.choose(5, 17);
        let scope = self.numbers.variables.len();
        // No loop takes its counter more than two steps past a bound.
        let reach = 2 * LOOP_LIMIT + 24;
        let counter = Number::new(format!("(int){i}"), -reach, reach);
        self.numbers.variables.extend([counter.clone(), counter]);
        let has_second = matches!(kind, 4 | 9);
        self.numbers.variables.extend(has_second.then(|| Number::new(&other, 0, LIMIT / 3)));
        self.loops += 1;
        let body = self.block(depth);
        self.loops -= 1;
        self.numbers.variables.truncate(scope);
        let (start, end) = (from.clone().raised(), to.clone().raised());
        let (target, condition) = (self.numbers.pick(&["a", "b"]), self.numbers.condition(0));
        match kind {
            0 => format!("for (int {i} = {to}; {i} {more} {from}; {i} -= {step}) {body}"),
            1 => {
                let ty = self.numbers.pick(&["uint", "size_t", "uchar"]);
                format!("for ({ty} {i} = {start}; {i} {less} {end}; {i} += {step}) {body}")
            }
            4 => format!("for (int {i} = {from}, {other} = 1; {i} < {to}; {i}++, {other} += s) {body}"),
            5 => format!("{{ int {i} = {from}; do {body} while (({i} += {step}) {less} {to}); }}\n"),
            6 => format!("{{ uint {i} = {end}; while ({i}--) {body} }}\n"),
            7 => format!("for (int {i} = {end}; {i} > 0; {i} >>= 1) {body}"),
            8 => format!("for (uchar {i} = 250 + s; {i} != 6; {i}++) {target}[{i}] = V;\n"),
            9 => format!("for (int {i} = {from}, {other} = 0; {i} < {to}; {i}++, {other} += {condition}) {body}"),
            10 => {
                format!("for (global int *{i} = {target} + {start}; {i} < {target} + {end}; {i} += {step}) *{i} = V;\n")
            }
            11 => format!(
                "{{ int {i}; for ({i} = {from}; {i} < {to}; {i} += {step}) {body} {target}[{i} + {reach}] = V; }}\n"
            ),
            12 => format!("{{ int {i} = {start}; {other}: {target}[{i}] = V; if (++{i} < {to}) goto {other}; }}\n"),
            13 => format!(
                "{{ global int *p = a, *q = b, *t;\n\
                 for (int {i} = 0; {i} < {to}; {i}++) {{ p[{i}] = V; t = p; p = q; q = t; }} }}\n"
            ),
            14..17 => {
                // The counter stands still once its test fails, and the loop goes on all the same.
                let test = self.numbers.pick(&["<", "<", "<=", ">", "!=", "=="]);
                let rest = if kind == 16 { format!("{target}[{i} + {other} + {reach}] = V;") } else { String::new() };
                let turn = format!("if ({i} {test} {to}) {{ {body} {i} += s; }} {rest}");
                format!("for (int {i} = {from}, {other} = 0; {other} < 5; {other}++) {{ {turn} }}\n")
            }
            _ => format!("for (int {i} = {from}; {i} {less} {to}; {i} += {step}) {body}"),
        }
    }

    /// Some statements, and a pointer that can be used after them. It is aligned for any vector of four.
    fn pointer(&mut self) -> (String, String) {
        let (first, second) = self.numbers.pick(&[("a", "b"), ("a", "b"), ("b", "a")]);
        let (condition, by) = (self.numbers.condition(0), self.numbers.number(0).raised());
        let (setup, pointer) = match self.choose(6, 13) {
            0 => (String::new(), format!("({first} + 4 * {by})")),
            1 => (String::new(), format!("moved({first}, 8)")),
            6 => (String::new(), format!("({condition} ? {first} : {second} + 4)")),
            7 => (format!("global int *table[] = {{{first}, {second}}};"), format!("table[{by} & 1]")),
            8 => (format!("Holder holder = {{1, {first}}}, copy = holder;"), "copy.pointer".into()),
            9 => (String::new(), format!("((global int *)((size_t){first} + 16 * {by}))")),
            10 => (format!("global int *p = {first}; if ({condition}) aim(&p, {second});"), "p".into()),
            11 => (format!("global int *p = {first} + 12;"), format!("({second} + (p - {first}))")),
            _ => (String::new(), first.into()),
        };
        (setup, pointer)
    }

    fn write(&mut self) -> String {
        let ((setup, p), depth) = (self.pointer(), self.numbers.pick(&[1, 1, 2]));
        let (i, lanes) = (self.numbers.number(depth).raised(), self.numbers.pick(&[2, 3, 4]));
        let kind = self.numbers.rng.u8(..20);
        self.writes_lanes |= kind == 0;
        let text = match kind {
            0 => format!("((global int4 *){p})[{i}].{} = V;", self.numbers.pick(&["x", "z", "s3", "hi", "xw"])),
            1 => format!("((global char *){p})[{i}] = 0x11;"),
            2 => format!("((global int4 *){p})[{i}] = V;"),
            3 => format!("vstore{lanes}((int{lanes})(V), {i}, {p});"),
            4 => format!("vstore2(vload2({i}, data) | V, {i}, {p});"),
            5 => format!("vstore_half{lanes}((float{lanes})(1.1f), {i}, (global half *){p});"),
            6 => format!("{}({p} + {i}, V);", self.numbers.pick(&["atomic_or", "atomic_xchg"])),
            7 => format!("((global Record *){p})[{i}].{} = V;", self.numbers.pick(&["first", "second"])),
            8 => format!("put({p}, {i});"),
            9 => format!("Holder given = {{n, {p}}}; put_below(given, {i});"),
            10 => format!("*({p} + {i}) |= V;"),
            11 => format!("{p}[(uint){i}] = data[{i}] | V;"),
            12 => format!("({p} + 40)[(long){i} - 40] = V;"),
            _ => format!("{p}[{i}] = V;"),
        };
        format!("{{ {setup} {text} }}\n")
    }
}
