//! Writes random Java programs: arithmetic, loops, arrays, exceptions, allocation, locks and calls.
//!
//! The grammar is lists of templates, in which `$` and a letter is a hole. Every loop is bounded, and most
//! indices and divisors are safe for the tame arguments that a method gets while it is being profiled.

use std::fmt::Write;

pub const METHODS: usize = 24;

const PRELUDE: &str = include_str!("Random.java.in");
const MAX_EXPRESSION_DEPTH: u32 = 3;
const MAX_STATEMENT_DEPTH: u32 = 3;
const MAX_LOOP_DEPTH: usize = 2;

/// The templates for one sort of hole: those that end the recursion, and the others.
struct Rule {
    leaves: &'static [&'static str],
    branches: &'static [&'static str],
}

#[rustfmt::skip]
const INT: Rule = Rule {
    leaves: &["$v", "$v", "$v", "$k", "$k", "$n", "$n", "$c.i", "ia[$x]", "ib[$x]", "ba[$x]", "ca[$x]", "$c.b", "counter", "ia.length"],
    branches: &[
        "($i + $i)", "($i - $i)", "($i * $i)", "($i & $i)", "($i | $i)", "($i ^ $i)", "($i << $i)", "($i >> $i)",
        "($i >>> $i)", "($i / ($i | 1))", "($i % ($i | 1))", "($i / 8)", "($i % 16)", "($i % 7)", "($i / -3)", "(-($i))",
        "($i / (i1 + 1))", "($i & 255)", "((int) $l)", "((int) $d)", "((byte) $i)", "((char) $i + 0)", "((short) $i)",
        "($z ? $i : $i)", "($z ? 1 : 0)", "Math.min($i, $i)", "Math.max($i, $i)", "Math.abs($i)", "Integer.bitCount($i)",
        "Integer.rotateLeft($i, $i)", "Long.numberOfLeadingZeros($l)", "Long.compare($l, $l)", "Double.compare($d, $d)",
        "Integer.compareUnsigned($i, $i)", "Math.floorMod($i, 9)", "s0.apply($i)", "$c.bump()", "$c.plus($i).i",
        "Integer.valueOf($i).intValue()", "box.intValue()", "apply((x$u, y$u) -> x$u * 3 - y$u, $i, $i)",
        "(new int[] {$i, $i, $i})[$n & 1]", "(\"a\" + $i).length()", "(oa[$x] instanceof Cell ? 2 : 3)",
    ],
};

#[rustfmt::skip]
const LONG: Rule = Rule {
    leaves: &["l0", "l1", "((long) $v)", "$c.l", "la[$x]", "0x123456789L", "Long.MIN_VALUE", "-1L"],
    branches: &[
        "($l + $l)", "($l - $i)", "($l * $l)", "($l & $l)", "($l ^ $l)", "($l << $i)", "($l >> $i)", "($l >>> $i)",
        "($l / ($l | 1))", "($l % 1000)", "($i & 0xffffffffL)", "((long) $d)", "($z ? $l : $l)", "Math.max($l, $l)",
        "Math.multiplyHigh($l, $l)", "bits($d)",
    ],
};

#[rustfmt::skip]
const DOUBLE: Rule = Rule {
    leaves: &["d0", "d1", "((double) f0)", "$c.d", "da[$x]", "((double) fa[$x])", "0.5", "-0.0", "3.0"],
    branches: &[
        "($d + $d)", "($d - $d)", "($d * $d)", "($d / $d)", "($d % 7)", "(-($d))", "((double) $i)", "((double) $l)",
        "((double) (f0 * (float) $d))", "Math.sqrt($d)", "Math.abs($d)", "Math.floor($d)", "Math.min($d, $d)", "($z ? $d : $d)",
    ],
};

#[rustfmt::skip]
const BOOLEAN: Rule = Rule {
    leaves: &["($v < $n)", "(($v & 3) == 0)", "($v == $k)", "$c.z", "(c0 == c1)", "($c.next != null)", "(i0 < 0)", "(s0 instanceof Plain)"],
    branches: &[
        "($i < $i)", "($i >= $i)", "($i != $i)", "($l <= $l)", "($d < $d)", "($d >= $d)", "($d == $d)", "(!$z)",
        "($z && $z)", "($z || $z)", "(box == (Integer) ($v & 63))",
    ],
};

#[rustfmt::skip]
const STATEMENT: Rule = Rule {
    leaves: &[
        "$v = $i;", "$v += $i;", "$v ^= $i;", "l0 = $l;", "l1 += $l;", "d0 = $d;", "d1 += $d;", "f0 = (float) $d;",
        "ia[$x] = $i;", "ib[$x] += $i;", "la[$x] = $l;", "da[$x] = $d;", "ba[$x] = (byte) $i;", "ca[$x] += $i;",
        "$c.i = $i;", "$c.l += $l;", "$c.d = $d;", "$c.b = (byte) $i;", "$c.c -= $i;", "$c.z = $z;", "$c.next = $c;",
        "c1 = new Cell($i, $l);", "c1 = c1.plus($i);", "c2 = $z ? new Cell($i, 1) : new Cell(2, $l);", "box = (int) $i;", "counter++;",
        "if ($v == $k) escaped = $c;", "if ($v < -500) throw new Failure($i);", "if ($v == $k) return $l;", "$b", "$b",
        "oa[$x] = $z ? new Cell($i, 0) : s0;", "if (oa[$x] instanceof Cell cell$u) $v += cell$u.i;",
        "if (i0 == $k) $v += ((Plain) s0).apply(1);", "System.arraycopy(ia, $x, ib, $v & 3, $v & 7);", "$m",
    ],
    branches: &[
        "if ($z) { $S }", "if ($z) { $S } else { $S }", "$L", "$L", "$L", "$L",
        "switch ($i & 7) { case 0: $s case 1: $s break; case 3: case 4: $s break; default: $s }",
        "try { $S } catch (ArithmeticException | IndexOutOfBoundsException e$u) { $s }",
        "try { $S } catch (Failure e$u) { $v += e$u.code; } catch (NullPointerException e$u) { $s }",
        "try { $S } finally { $v += $n; }", "synchronized ($c) { $S }",
    ],
};

/// `$j` is the loop's own counter, which `$B`, its body, may read.
#[rustfmt::skip]
const LOOPS: &[&str] = &[
    "for (int $j = 0; $j < ia.length - 2; $j++) { $B }", "for (int $j = 1; $j < 41; $j++) { $B }",
    "for (int $j = 40; $j >= 1; $j--) { $B }", "for (int $j = 1, n$u = $v & 31; $j <= n$u; $j++) { $B }",
    "for (int $j = $v & 7; $j < 40; $j += 3) { $B }", "for (int $j = ib.length - 3; $j > 0; $j -= 2) { $B }",
    "for (long k$u = 1; k$u < 30; k$u++) { int $j = (int) k$u; $B }",
    "for (int $j = 1, step$u = ($v & 3) + 1; $j < 40; $j += step$u) { $B }",
    "for (int k$u = i0, n$u = i0 + 20; k$u < n$u; k$u++) { int $j = n$u - k$u; $B }",
    "{ int $j = 1; do { $B } while (++$j < 30); }",
];

/// Whole bodies of the sort that can be vectorised, or very nearly.
#[rustfmt::skip]
const KERNELS: &[&str] = &[
    "ia[$j] = ib[$j] * i0 + ia[$j];", "ia[$j] = ib[$j + 1] ^ 5;", "ia[$j + 1] = ib[$j] - 1;", "ia[$j] = i1;", "i2 += ia[$j] * ib[$j];",
    "i2 = Math.max(i2, ia[$j] >> 3);", "i3 ^= ia[$j] << 2; ib[$j] = ia[$j] >>> i0;", "ia[$j] += ib[3];", "l1 += la[$j];", "la[$j] += l0;",
    "da[$j] = da[$j] * d0 + 1.5;", "d1 += da[$j];", "fa[$j] = fa[$j + 1] / 3 - f0;", "ba[$j] += 7;", "ba[$j] = (byte) (ba[$j] >> 1);",
    "ca[$j] = (char) (ca[$j] * 3 ^ i0);", "ia[$j] = $j;", "i2 += ia[$j]; ib[$j] = i2;", "da[$j] = Math.sqrt(da[$j]); la[$j] = 4;",
];

#[rustfmt::skip]
const CONSTANTS: &[&str] = &["0", "1", "-1", "2", "7", "31", "32", "255", "1000", "65536", "Integer.MAX_VALUE", "Integer.MIN_VALUE"];

struct Generator {
    rng: fastrand::Rng,
    text: String,
    method: usize,
    /// The counters of the enclosing loops.
    counters: Vec<String>,
    names: u32,
    expression_depth: u32,
    statement_depth: u32,
}

/// The source of a class `Random` that prints one checksum for each of its methods.
pub fn program(seed: u64) -> String {
    let mut generator = Generator {
        rng: fastrand::Rng::with_seed(seed),
        text: PRELUDE.to_owned(),
        method: 0,
        counters: Vec::new(),
        names: 0,
        expression_depth: 0,
        statement_depth: 0,
    };
    for method in 0..METHODS {
        generator.method = method;
        generator.expand(&format!(
            "static long m{method}(int i0, int i1, long l0, double d0, int[] ia, int[] ib, Cell c0, Shape s0) {{
            int i2 = 3, i3 = i1; long l1 = i0; double d1 = 1; float f0 = i1; Integer box = i0;
            Cell c1 = new Cell(i0, 5), c2 = new Cell(9, l0);
            $S $S
            return i0 + 3 * i1 + 5 * i2 + 7 * i3 + l0 + 3 * l1 + bits(d0 - d1) + bits(f0) + box + c1.sum() + c2.i;\n}}\n\n"
        ));
    }
    let tests: Vec<_> =
        (0..METHODS).map(|method| format!("test(\"m{method}\", Random::m{method});")).collect();
    format!("{}public static void main(String[] args) {{\n{}\n}}\n}}\n", generator.text, tests.join("\n"))
}

impl Generator {
    fn pick(&mut self, choices: &[&'static str]) -> &'static str {
        choices[self.rng.usize(..choices.len())]
    }

    fn expand_one_of(&mut self, templates: &[&'static str]) {
        let template = self.pick(templates);
        self.expand(template);
    }

    fn expand(&mut self, template: &str) {
        self.names += 1;
        let unique = self.names;
        let mut pieces = template.split('$');
        self.text.extend(pieces.next());
        for piece in pieces {
            let (hole, rest) = piece.split_at(1);
            if hole == "u" {
                write!(self.text, "{unique}").unwrap();
            } else {
                self.fill(hole);
            }
            self.text += rest;
        }
    }

    fn fill(&mut self, hole: &str) {
        let is_in_loop = !self.counters.is_empty();
        match hole {
            "i" => self.expression(&INT),
            "l" => self.expression(&LONG),
            "d" => self.expression(&DOUBLE),
            "z" => self.expression(&BOOLEAN),
            "v" => self.expand_one_of(&["i0", "i1", "i2", "i2", "i3"]),
            "c" => self.expand_one_of(&["c0", "c1", "c1", "c2", "c2"]),
            "k" => self.expand_one_of(CONSTANTS),
            "j" => self.text.extend(self.counters.last().cloned()),
            "n" if is_in_loop => self.text.extend(self.rng.choice(&self.counters).cloned()),
            "n" => self.fill("v"),
            "x" if is_in_loop => {
                self.expand_one_of(&["$j", "$j", "$j", "$n", "$j + 1", "42 - $j", "3", "$v & 31"])
            }
            "x" => self.expand_one_of(&["0", "5", "$v & 31", "($v & 15) * 2"]),
            "s" => self.statement(),
            "S" => (0..self.rng.u32(1..=3)).for_each(|_| self.statement()),
            "b" if is_in_loop => self.expand_one_of(&["if ($z) continue;", "if ($v == $k) break;"]),
            "m" if !is_in_loop && self.method > 0 => {
                let callee = self.rng.usize(..self.method.min(METHODS / 3));
                self.expand(&format!("l1 += m{callee}($v, $v, l0, d1, ib, ia, $c, s0);"));
            }
            "L" if self.counters.len() < MAX_LOOP_DEPTH => {
                self.counters.push(format!("j{}", self.names));
                // An inner loop is short, or the interpreter would take too long.
                self.expand_one_of(if is_in_loop {
                    &["for (int $j = 1; $j < 9; $j++) { $B }"]
                } else {
                    LOOPS
                });
                self.counters.pop();
            }
            "B" if self.rng.u32(..3) == 0 => self.expand_one_of(KERNELS),
            "B" => self.fill("S"),
            _ => self.expand("$v -= $i;"),
        }
    }

    fn expression(&mut self, rule: &Rule) {
        let is_leaf = self.rng.u32(..=MAX_EXPRESSION_DEPTH) <= self.expression_depth;
        self.expression_depth += 1;
        self.expand_one_of(if is_leaf { rule.leaves } else { rule.branches });
        self.expression_depth -= 1;
    }

    fn statement(&mut self) {
        let is_leaf = self.rng.u32(..=MAX_STATEMENT_DEPTH) <= self.statement_depth;
        self.statement_depth += 1;
        self.expand_one_of(if is_leaf { STATEMENT.leaves } else { STATEMENT.branches });
        self.text.push('\n');
        self.statement_depth -= 1;
    }
}
