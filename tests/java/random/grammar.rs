//! What random methods are made of: lists of templates, in which `$` and a letter is a hole.
//!
//! [`rule`] says what fills each hole. Besides those, `$j` is the innermost loop's counter, which stays within
//! 1 to 56, `$u` makes a name unique, and `$T` is a store to the place of an earlier one. `Harness.java` and
//! [`super::program`] declare the other names. Every loop is bounded, every jump is conditional, and most indices
//! and divisors are safe for the tame arguments that a method gets while it is being profiled.

type Templates = &'static [&'static str];

pub struct Rule {
    /// The templates that end the recursion, and the others.
    pub leaves: Templates,
    pub branches: Templates,
    /// One method draws only this many of each kind, so that it comes back to the same places and features.
    pub variety: usize,
    /// What a failure is shrunk with.
    pub simplest: Option<&'static str>,
}

const fn value(simplest: &'static str, leaves: Templates, branches: Templates) -> Rule {
    Rule { leaves, branches, variety: 8, simplest: Some(simplest) }
}

const fn statement(variety: usize, leaves: Templates) -> Rule {
    Rule { leaves, branches: &[], variety, simplest: Some("") }
}

const fn name(variety: usize, leaves: Templates) -> Rule {
    Rule { leaves, branches: &[], variety, simplest: None }
}

pub fn rule(sort: char) -> &'static Rule {
    match sort {
        'i' => &INT,
        'l' => &LONG,
        'd' => &DOUBLE,
        'z' => &BOOLEAN,
        'r' => &REFERENCE,
        'I' => &INT_PLACE,
        'L' => &LONG_PLACE,
        'D' => &DOUBLE_PLACE,
        'F' => &FLOAT_PLACE,
        'Z' => &BOOLEAN_PLACE,
        'B' => &BYTE_PLACE,
        'H' => &SHORT_PLACE,
        'C' => &CHAR_PLACE,
        'R' => &REFERENCE_PLACE,
        'v' => &VARIABLE,
        'c' => &CELL,
        'a' => &ARRAY,
        'k' => &CONSTANT,
        'n' => &COUNTER,
        'x' => &INDEX,
        'y' => &INDEX_IN_LOOP,
        'M' => &METHOD,
        's' => &STATEMENT,
        'S' => &BLOCK,
        't' => &STORE,
        'p' => &READER,
        'h' => &HANDLE,
        'e' => &ESCAPE,
        'g' => &BULK,
        'o' => &COSTLY,
        'b' => &JUMP,
        'm' => &HELPER_CALL,
        'w' => &LOOP,
        'X' => &STORE_LOOP,
        'q' => &SHORT_LOOP,
        'W' => &LOOP_BODY,
        'K' => &KERNEL,
        'G' => &SEGMENT,
        'N' => &NARROW_KERNEL,
        _ => panic!("no rule fills ${sort}"),
    }
}

#[rustfmt::skip]
static INT: Rule = value("1",
    &[
        "$v", "$v", "$v", "$k", "$k", "$n", "$n", "$n", "$I", "$I", "$I", "$I", "(+$B)", "(+$H)", "(+$C)", "$a.length", "$c.fixed",
    ],
    &[
        "($i + $i)", "($i + $i)", "($i - $i)", "($i * $i)", "($i & $i)", "($i | $i)", "($i ^ $i)", "($i << $i)", "($i >> $i)",
        "($i >>> $i)", "($i / ($i | 1))", "($i % ($i | 1))", "($i / 8)", "($i % 16)", "($i % 7)", "($i / -3)", "(-($i))", "(~$i)",
        "($i / (i1 + 1))", "($i & 255)", "((int) $l)", "((int) $d)", "((int) $F)", "(+(byte) $i)", "(+(char) $i)", "(+(short) $i)",
        "($z ? $i : $i)", "($z ? 1 : 0)", "Math.min($i, $i)", "Math.max($i, $i)", "Math.abs($i)", "Integer.bitCount($i)",
        "Integer.rotateLeft($i, $i)", "Integer.reverseBytes($i)", "Integer.numberOfTrailingZeros($i)", "Long.numberOfLeadingZeros($l)",
        "Long.compare($l, $l)", "Double.compare($d, $d)", "Float.floatToRawIntBits($i)", "Integer.compareUnsigned($i, $i)",
        "Integer.divideUnsigned($i, $i | 1)", "Math.floorMod($i, 9)", "Math.addExact($v, $n)", "Objects.checkIndex($x, $a.length)",
        "s0.apply($i)", "$c.bump()", "$c.weight()", "$c.plus($i).i", "Integer.valueOf($i).intValue()", "box.intValue()",
        "(new int[] {$i, $i, $i})[$n & 1]", "new Scaled($i).apply($i)", "(oa[$x] instanceof Cell ? 2 : 3)", "($I++)", "($I = $i)",
        "climb($c, $i & 15)", "(find($a, $i) + 1)", "($c.ifOdd($i) == null ? 3 : 4)", "((($i << 2) + $i) & 3)", "(($n * 8 | $i) & 7)",
        "($n & 3)", "(+TEXT.charAt($v & 15))", "((int) switch ($v & 3) { case 0 -> $i; case 2 -> $i; default -> 5; })",
    ],
);

#[rustfmt::skip]
static LONG: Rule = value("1L",
    &["l0", "l1", "((long) $v)", "((long) $n)", "$L", "$L", "0x123456789L", "Long.MIN_VALUE", "-1L"],
    &[
        "($l + $l)", "($l - $i)", "($l * $l)", "($l & $l)", "($l ^ $l)", "($l << $i)", "($l >> $i)", "($l >>> $i)",
        "($l / ($l | 1))", "($l % 1000)", "($l / 16)", "($i & 0xffffffffL)", "((long) $d)", "($z ? $l : $l)", "Math.max($l, $l)",
        "Math.abs($l)", "Math.multiplyHigh($l, $l)", "Math.unsignedMultiplyHigh($l, $l)", "Long.reverseBytes($l)",
        "Long.rotateLeft($l, $i)", "Long.valueOf($l).longValue()", "bits($d)",
    ],
);

#[rustfmt::skip]
static DOUBLE: Rule = value("0.5",
    &["d0", "d1", "((double) f0)", "((double) $n)", "$D", "$D", "((double) $F)", "0.5", "-0.0", "3.0"],
    &[
        "($d + $d)", "($d - $d)", "($d * $d)", "($d / $d)", "($d % 7)", "(2 * $d)", "($d / 0.25)", "((double) (f0 / 64))", "(-($d))", "((double) $i)", "((double) $l)",
        "((double) (f0 * (float) $d))", "((double) (float) $l)", "((double) Math.max($F, f0))", "Math.sqrt($d)", "Math.abs($d)",
        "Math.floor($d)", "Math.ceil($d)", "Math.rint($d)", "Math.min($d, $d)", "Double.longBitsToDouble($l)", "($z ? $d : $d)",
    ],
);

#[rustfmt::skip]
static BOOLEAN: Rule = value("(i0 < 50)",
    &[
        "($v < $n)", "(($v & 3) == 0)", "(($n & 1) == 0)", "($v == $k)", "$Z", "same($c, $c)", "($R != null)", "($R == $r)", "(i0 < 0)",
        "(s0 instanceof Plain)", "($a == $a)",
    ],
    &[
        "($i < $i)", "($i >= $i)", "($i != $i)", "($l <= $l)", "($d < $d)", "($d >= $d)", "($d == $d)", "(f0 > $F)", "(!$z)",
        "($z && $z)", "($z || $z)", "($z ^ $z)", "(box == (Integer) ($v & 63))", "Thread.holdsLock($c)", "Subject.class.isInstance($r)",
        "(((Cell) $c).getClass() == Cell.class)", "(c1.hashCode() == System.identityHashCode(c1))",
    ],
);

static REFERENCE: Rule =
    value("c0", &["$c", "$c", "$R", "((Cell) null)"], &["new Cell($i, $l)", "$c.plus($i)", "($z ? $r : $r)"]);

#[rustfmt::skip]
static INT_PLACE: Rule = name(3, &["$c.i", "$c.i", "$c.i", "$c.k", "si", "si", "$a[$x]", "$a[$x]", "ta[1]", "grid[$n & 1][$x]", "$c.vi", "svi"]);
static LONG_PLACE: Rule = name(2, &["$c.l", "$c.l", "sl", "la[$x]", "lb[$x]", "$c.vl"]);
static DOUBLE_PLACE: Rule = name(2, &["$c.d", "$c.d", "sd", "da[$x]", "db[$x]", "$c.vd"]);
static FLOAT_PLACE: Rule = name(1, &["$c.f", "sf", "fa[$x]"]);
static BOOLEAN_PLACE: Rule = name(1, &["$c.z", "$c.z", "sz", "za[$x]"]);
static BYTE_PLACE: Rule = name(1, &["$c.b", "sb", "ba[$x]"]);
static SHORT_PLACE: Rule = name(1, &["$c.h", "sh", "ha[$x]"]);
static CHAR_PLACE: Rule = name(1, &["$c.c", "sc", "ca[$x]"]);
static REFERENCE_PLACE: Rule = name(2, &["$c.next", "$c.next", "escaped", "cells[$x]", "$c.vnext"]);

static VARIABLE: Rule = name(4, &["i0", "i1", "i2", "i2", "i3"]);
/// `c0` may be `this` or `SHARED`, and `c1` and `c2` begin as new objects.
static CELL: Rule = name(2, &["this", "this", "c0", "c0", "c1", "c1", "c2", "SHARED"]);
static ARRAY: Rule = name(3, &["ia", "ia", "ib", "ib", "FIXED"]);
static COUNTER: Rule = name(3, &["$j", "$j", "j1"]);
static INDEX: Rule = name(2, &["3", "3", "5", "$v & 31", "($v & 15) * 2"]);
static INDEX_IN_LOOP: Rule =
    name(3, &["$j", "$j", "$j", "$n", "$j + 1", "$j - 1", "58 - $j", "3", "$v & 31"]);

#[rustfmt::skip]
static CONSTANT: Rule = name(6, &["0", "1", "-1", "2", "7", "31", "32", "255", "1000", "65536", "Integer.MAX_VALUE", "Integer.MIN_VALUE"]);

static METHOD: Rule =
    name(1, &["$s$w$s", "$w$T", "$w$T$T$s", "$t$w$T$t", "$S$w$S", "$w$w", "$S$S", "$X$T$T"]);
static BLOCK: Rule = statement(3, &["$s", "$s$s", "$s$s", "$s$s$s"]);

#[rustfmt::skip]
static STATEMENT: Rule = Rule {
    leaves: &[
        "$t", "$t", "$t", "$t", "$t", "$t", "$T", "$T", "$p", "$p", "$p", "$p",
        "$h", "$h", "$h", "$h", "$e", "$e", "$e", "$e", "$g", "$g", "$o", "$b", "$b", "$m", "$m",
        "$v = $i;\n", "$v += $i;\n", "$v ^= $i;\n", "l0 = $l;\n", "l1 += $l;\n", "d0 = $d;\n", "d1 += $d;\n", "f0 = (float) $d;\n",
        "if ($v < -500) throw new Failure($i);\n", "if (($v & 63) == 7) throw new Failure($n);\n", "if ($v == $k) return $l;\n",
        "if (i0 == $k) $v += ((Plain) s0).apply(1);\n",
    ],
    branches: &[
        "if ($z) {\n$S}\n", "if ($z) {\n$S} else {\n$S}\n", "if ($z) {\n$t} else {\n$t}\n", "$w", "$w", "$t$p$T",
        "switch ($i & 7) {\ncase 0:\n$scase 1:\n$sbreak;\ncase 3, 4:\n$sbreak;\ndefault:\n$s}\n",
        "switch ($v) {\ncase -1, 1000 -> {\n$s}\ncase 7, 31, 65536 -> {\n$s}\ndefault -> {\n$s}\n}\n",
        "try {\n$S} catch (ArithmeticException | IndexOutOfBoundsException e$u) {\n$s}\n",
        "try {\n$S} catch (Failure e$u) {\n$v += e$u.code;\n} catch (NullPointerException e$u) {\n$s}\n",
        "try {\n$t$c.check($i);\n$t} catch (Failure e$u) {\n$p}\n", "try {\n$t$v += $R.i;\n$t} catch (NullPointerException e$u) {\n$s}\n",
        "try {\n$S} finally {\n$t}\n", "synchronized ($c) {\n$S}\n", "block$u: {\n$sif ($z) break block$u;\n$s}\n",
    ],
    variety: 7,
    simplest: Some(""),
};

#[rustfmt::skip]
static STORE: Rule = statement(4, &[
    "$I = $i;\n", "$I = $i;\n", "$I = $n;\n", "$I = $n;\n", "$I = $k;\n", "$I += $i;\n", "$I++;\n", "$L = $l;\n", "$L = $n;\n", "$L += $l;\n",
    "$D = $d;\n", "$D += $d;\n", "$F = (float) $d;\n", "$Z = $z;\n", "$Z = true;\n", "$B = (byte) $i;\n", "$B += $i;\n",
    "$H = (short) $i;\n", "$C = (char) $i;\n", "$C -= $i;\n", "$R = $r;\n", "$R = $r;\n",
]);

/// Calls that read what was stored. `observe` is too large to inline, and `probe` has too many classes.
#[rustfmt::skip]
static READER: Rule = statement(2, &[
    "observe($c, $n);\n", "observe($c, $n);\n", "probe.look($c, $n);\n", "probe.look($c, $n);\n", "l1 += $c.sum();\n", "seen += $c.i + si;\n",
    "peek($c, $n);\n", "disturb($c, $n);\n", "litter($c);\n",
]);

#[rustfmt::skip]
static HANDLE: Rule = statement(2, &[
    "INT.set($c, $i);\n", "INT.setRelease($c, $i);\n", "INT.setOpaque($c, $i);\n", "$v += (int) INT.getAcquire($c);\n", "$v += (int) INT.get($c);\n",
    "$v ^= (int) INT.getAndAdd($c, $i);\n", "$Z = INT.compareAndSet($c, $I, $i);\n", "l1 += (long) LONG.getAndSet($c, $l);\n",
    "$v += (byte) BYTE.getAndAdd($c, (byte) $i);\n", "$v += (int) STATIC.getAndBitwiseXor($i);\n", "STATIC.setVolatile($i);\n",
    "$R = (Cell) NEXT.getAndSet($c, $r);\n", "$R = (Cell) NEXT.compareAndExchange($c, $R, $r);\n", "INTS.set($a, $x, $i);\n",
    "$v += (int) INTS.getVolatile($a, $x);\n", "CELLS.setRelease(cells, $x, $r);\n", "LONG_VIEW.set(ba, $x, $l);\n",
    "l1 += (long) LONG_VIEW.get(ba, $x);\n", "VarHandle.fullFence();\n", "VarHandle.releaseFence();\n", "VarHandle.acquireFence();\n",
    "$v += (int) BUMP.invokeExact((Cell) $c);\n",
]);

#[rustfmt::skip]
static ESCAPE: Rule = statement(4, &[
    "c1 = new Cell($i, $l);\n", "c1 = c1.plus($i);\n", "c2 = $z ? new Cell($i, 1) : new Cell(2, $l);\n", "if ($z) c1 = c2;\n", "if ($z) c2 = c0;\n",
    "box = $i;\n", "if ($v == $k) escaped = c1;\n", "if (($v & 63) == 9) $R = c2;\n", "if (i0 < 0) observe(c1, 3);\n", "c1.next = c2;\n",
    "if (c1.next != null) c1.next.i += $i;\n", "c2 = $c.copy();\n", "oa[$x] = $z ? new Cell($i, 0) : s0;\n",
    "if (oa[$x] instanceof Cell cell$u) $v += cell$u.i;\n", "ta = new int[] {ta[2], $i, ta[0], $n};\n", "ta[$v & 3] = $i;\n", "ta = ta.clone();\n",
    "{\nCell new$u = new Cell($i, 2);\n$tnew$u.k = $i;\nif (($v & 31) == 3) $R = new$u;\n$v += new$u.i + new$u.k;\n}\n",
    "{\nCell[] pair$u = {$c, new Cell($i, 3)};\n$tpair$u[1].next = pair$u[0];\nl1 += pair$u[1].sum();\n}\n",
    "synchronized (new Cell(1, 2)) {\n$t}\n", "{\nCell odd$u = $c.ifOdd($i);\nif (odd$u != null) $v += odd$u.i;\nelse $t}\n",
    "{\nint at$u = find($a, $i);\nif (at$u >= 0) $v += at$u;\n}\n",
]);

#[rustfmt::skip]
static BULK: Rule = statement(2, &[
    "System.arraycopy($a, $x, $a, $v & 3, $v & 3);\n", "System.arraycopy($a, 1, $a, 2, $v & 31);\n", "System.arraycopy(ba, $x, ba, 7, 16);\n",
    "System.arraycopy(la, 2, lb, $x, 2);\n", "System.arraycopy(cells, $x, oa, $v & 7, 2);\n", "System.arraycopy(oa, $x, cells, 3, 2);\n",
    "System.arraycopy($a, $x, ta, 1, 2);\n", "ta = Arrays.copyOf($a, 4);\n", "Arrays.fill(ta, $i);\n", "$v += $a.clone()[$x];\n",
    "$v += new long[$v & 7].length;\n", "$v += Arrays.hashCode(ta);\n",
]);

/// Too slow to interpret in a loop.
#[rustfmt::skip]
static COSTLY: Rule = statement(2, &[
    "$v += (\"a\" + $i).length();\n", "$v += apply((x$u, y$u) -> x$u * 3 - y$u, $i, $i);\n", "Arrays.sort($a, 2, 12);\n",
    "$v += Arrays.hashCode($a);\n", "$v += Arrays.mismatch($a, $a);\n", "$v += new String(ca, $v & 7, 9).hashCode();\n",
    "$v += new String(ba, 0, $v & 7, 20).indexOf($v & 127);\n", "$v += TEXT.substring($v & 7).compareTo(TEXT);\n",
    "TEXT.getChars(0, $v & 15, ca, 2);\n", "l1 += BigInteger.valueOf($l).shiftLeft(40).multiply(BIG).longValue();\n",
    "switch (s0) {\ncase Scaled(int by$u) -> $v += by$u;\ncase Twisted twisted$u -> {\n$t}\ndefault -> {\n$t}\n}\n",
    "for (Cell cell$u : List.of($c, $c)) cell$u.i += $i;\n",
]);

static JUMP: Rule =
    statement(2, &["if ($z) continue;\n", "if ($v == $k) break;\n", "if ($j > (i0 & 63)) break;\n"]);
static HELPER_CALL: Rule = statement(1, &["l1 += helper($v, $v, l0, d1, ib, ia, $c, s0);\n"]);

/// `laps` is now and then large enough for on-stack replacement.
#[rustfmt::skip]
static LOOP: Rule = statement(2, &[
    "for (int $j = 1; $j < ia.length - 3; $j++) {\n$W}\n", "for (int $j = 1; $j < 54; $j++) {\n$W}\n",
    "for (int $j = 20; $j >= 1; $j--) {\n$W}\n", "for (int $j = 1, n$u = $v & 31; $j <= n$u; $j++) {\n$W}\n",
    "for (int $j = ($v & 7) + 1; $j < 40; $j += 3) {\n$W}\n", "for (int $j = ib.length - 4; $j > 0; $j -= 2) {\n$W}\n",
    "for (long k$u = 1; k$u < 12; k$u++) {\nint $j = (int) k$u;\n$W}\n",
    "for (long k$u = 4, n$u = (l0 & 63) + 80; k$u < n$u; k$u += 4) {\nint $j = (int) k$u / 4;\n$G$s}\n",
    "for (long k$u = l0 + 20; k$u > l0; k$u--) {\nint $j = (int) (k$u - l0);\nl1 += Objects.checkIndex(k$u * 8 - l0, 900L);\n$s}\n",
    "for (int $j = 4; $j < 56; $j += 4) {\n$G$G}\n", "for (int $j = 7; $j > 0; $j--) {\n$W}\n", "for (int $j = 1; $j < 5; $j++) {\n$s$b}\n",
    "for (int $j = 1, step$u = ($v & 3) + 1; $j < 30; $j += step$u) {\n$W}\n",
    "for (int k$u = i0, n$u = i0 + 20; k$u < n$u; k$u++) {\nint $j = n$u - k$u;\n$W}\n",
    "{\nint $j = 1;\ndo {\n$W} while (++$j < 12);\n}\n",
    "for (int k$u = 0; k$u < laps; k$u++) {\nint $j = (k$u & 31) + 1;\n$W}\n",
    "for (int k$u = laps; k$u > 0; k$u--) {\nint $j = k$u % 50 + 1;\n$W}\n",
    "for (int $j = 1; ; $j++) {\n$tif ($j > (i1 & 15)) break;\n$S}\n",
    "loop$u: for (int $j = 1; $j < 6; $j++) {\nfor (int k$u = 0; k$u < 4; k$u++) {\n$tif ($z) continue loop$u;\nif ($v == $k) break loop$u;\n$t}\n$s}\n",
    "for (int $j = 1; $j < 56; $j++) {\n$K}\n", "for (int $j = 1, n$u = 56 - (i1 & 7); $j < n$u; $j++) {\n$K}\n",
    "for (int k = 1, n$u = 195 - (i0 & 7); k < n$u; k++) {\n$N}\n",
]);

/// Little but stores, and one way out, which tempts a compiler to keep only the last store to a place.
#[rustfmt::skip]
static STORE_LOOP: Rule = statement(1, &[
    "for (int $j = 1; ; $j++) {\n$tif ($j == 10) break;\n$t$p}\n", "for (int $j = 1; ; $j++) {\n$t$tif ($j > (i1 & 7)) break;\n$t$t}\n",
    "for (int $j = 9; ; $j--) {\n$tif ($j == 1) break;\nif ($z) {\n$t}\n$p}\n", "{\nint $j = 1;\ndo {\n$t$p$t} while (++$j < 7);\n}\n",
]);

/// For inside another loop, or the interpreter would take too long.
#[rustfmt::skip]
static SHORT_LOOP: Rule = statement(1, &[
    "for (int $j = 1; $j < 4; $j++) {\n$W}\n", "for (int $j = i0 & 7; $j > 0; $j--) {\n$W}\n",
    "for (int $j = 1; ; $j++) {\n$tif ($j == 3) break;\n$s}\n",
]);

static LOOP_BODY: Rule = statement(2, &["$S", "$S", "$S", "$t$s", "$K"]);

/// In a loop. The segment is a view of `ia`, and some offsets are not aligned.
#[rustfmt::skip]
static SEGMENT: Rule = statement(2, &[
    "$v += segment.get(JAVA_INT, 4L * $j);\n", "segment.set(JAVA_INT, $j * 4L + 8, $i);\n", "l1 += segment.get(JAVA_INT, $j + (i0 & 60L));\n",
    "segment.setAtIndex(JAVA_INT, $j + (long) (i1 >> 5), $v);\n", "$v += segment.get(JAVA_BYTE, $j + l0);\n",
]);

/// Whole bodies of the sort that can be vectorised, or very nearly.
#[rustfmt::skip]
static KERNEL: Rule = statement(2, &[
    "$a[$j] = $a[$j] * i0 + $a[$j];\n", "ia[$j] = ib[$j + 1] ^ $k;\n", "ia[$j + 1] = ib[$j] - 1;\n", "$a[$j] = i1;\n", "i2 += ia[$j] * ib[$j];\n",
    "i2 = Math.max(i2, $a[$j] >> 3);\n", "i2 = Math.min(i2, Math.abs($a[$j]));\n", "i3 ^= ia[$j] << 2;\nib[$j] = ia[$j] >>> i0;\n",
    "i3 &= $a[$j] | i1;\n", "ia[$j] += ib[3];\n", "$a[$j] = -$a[$j - 1] << $k;\n", "l1 += la[$j];\n", "la[$j] += l0;\n", "lb[$j + 1] = la[$j] >>> i0;\n",
    "da[$j] = db[$j] * d0 + 1.5;\n", "db[$j] = -Math.abs(da[$j - 1]);\n", "d1 += da[$j];\n", "fa[$j] = fa[$j + 1] / 3 - f0;\n", "fa[$j] *= f0;\n",
    "ia[$j] = i0 > 40 ? ib[$j] : $j;\n", "if ((i1 & 1) == 0) i2 += $a[$j];\nelse la[$j]--;\n", "$a[$j] = $j;\n", "i2 += ia[$j];\nib[$j] = i2;\n", "da[$j] = Math.sqrt(da[$j]);\nla[$j] = 4;\n", "$a[$j] = $i;\n", "$a[$j] += $I;\n$t",
]);

/// The same for small elements, whose vectors need a longer loop.
#[rustfmt::skip]
static NARROW_KERNEL: Rule = statement(2, &[
    "ba[k] += 7;\n", "ba[k] = (byte) (ba[k] >> 1);\n", "ba[k] = (byte) (ba[k + 1] - i0);\n", "ba[k] ^= i1;\n", "ca[k] = (char) (ca[k] * 3 ^ i0);\n",
    "ha[k] = (short) (ca[k] - ha[k]);\n", "ha[k] = (short) -(byte) ha[k];\n", "ca[k] = (char) (ha[k - 1] >>> 3);\n", "i2 += ba[k];\n", "ca[k] = (char) ba[k];\n",
]);
