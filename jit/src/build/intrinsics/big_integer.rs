//! `BigInteger`'s multiplications, on 64-bit limbs. Its own digits are 32 bits, most significant first.

use smallvec::{SmallVec, smallvec};

use super::leaf::{leaf, short_part as part};
use crate::mir::Leaf;

/// The most pairs of digits that are multiplied between two safepoints.
const MAX_PRODUCTS: usize = 1 << 18;

/// Least significant first.
type Limbs = SmallVec<[u64; 64]>;

pub fn find(class: &str, name: &str, _: &str) -> Option<&'static Leaf> {
    Some(match (class, name) {
        ("java/math/BigInteger", "implMultiplyToLen") => &MULTIPLY,
        ("java/math/BigInteger", "implSquareToLen") => &SQUARE,
        ("java/math/BigInteger", "implMontgomeryMultiply") => &MONTGOMERY_MULTIPLY,
        ("java/math/BigInteger", "implMontgomerySquare") => &MONTGOMERY_SQUARE,
        _ => return None,
    })
}

fn limbs(digits: &[i32]) -> Limbs {
    let join = |pair: &[i32]| pair.iter().fold(0, |limb, &digit| limb << 32 | u64::from(digit as u32));
    digits.rchunks(2).map(join).collect()
}

fn write_digits(limbs: &[u64], digits: &mut [i32]) {
    for (position, digit) in digits.iter_mut().rev().enumerate() {
        *digit = (limbs[position / 2] >> (position % 2 * 32)) as i32;
    }
}

/// Adds `x * factor` to as many limbs of `sum`, and returns the carry.
fn add_multiple(sum: &mut [u64], x: &[u64], factor: u64) -> u64 {
    sum.iter_mut().zip(x).fold(0, |carry, (sum, &limb)| {
        let wide = u128::from(limb) * u128::from(factor) + u128::from(*sum) + u128::from(carry);
        *sum = wide as u64;
        (wide >> 64) as u64
    })
}

fn product(x: &[u64], y: &[u64]) -> Option<Limbs> {
    (4 * x.len() * y.len() <= MAX_PRODUCTS).then(|| {
        let mut product: Limbs = smallvec![0; x.len() + y.len()];
        for (shift, &factor) in x.iter().enumerate() {
            product[shift + y.len()] = add_multiple(&mut product[shift..], y, factor);
        }
        product
    })
}

/// `wide / 2^(64 * length)` modulo `modulus`, where `inverse * modulus` is -1 in the lowest limb.
fn reduce(mut wide: Limbs, modulus: &[u64], inverse: u64) -> Limbs {
    let length = modulus.len();
    let mut overflow = false;
    for shift in 0..length {
        let factor = wide[shift].wrapping_mul(inverse);
        let carry = add_multiple(&mut wide[shift..], modulus, factor);
        (wide[shift + length], overflow) = wide[shift + length].carrying_add(carry, overflow);
    }
    let mut result = Limbs::from_slice(&wide[length..]);
    while overflow || result.iter().rev().ge(modulus.iter().rev()) {
        let mut borrow = false;
        for (limb, &other) in result.iter_mut().zip(modulus) {
            (*limb, borrow) = limb.borrowing_sub(other, borrow);
        }
        overflow &= !borrow;
    }
    result
}

leaf!(MULTIPLY, Writes, |x: ref, x_length: index, y: ref, y_length: index, result: ref| {
    let product = product(&limbs(part(x, 0, x_length)?), &limbs(part(y, 0, y_length)?))?;
    write_digits(&product, part(result, 0, x_length + y_length)?);
    Some(0)
});

leaf!(SQUARE, Writes, |x: ref, length: index, result: ref, result_length: index| {
    let x = limbs(part(x, 0, length).filter(|_| result_length == 2 * length)?);
    write_digits(&product(&x, &x)?, part(result, 0, result_length)?);
    Some(0)
});

leaf!(MONTGOMERY_MULTIPLY, Writes, |x: ref, y: ref, modulus: ref, length: index, inverse: u64, result: ref| {
    let wide = product(&limbs(part(x, 0, length)?), &limbs(part(y, 0, length)?))?;
    write_digits(&reduce(wide, &limbs(part(modulus, 0, length)?), inverse), part(result, 0, length)?);
    Some(0)
});

leaf!(MONTGOMERY_SQUARE, Writes, |x: ref, modulus: ref, length: index, inverse: u64, result: ref| {
    let x = limbs(part(x, 0, length)?);
    write_digits(&reduce(product(&x, &x)?, &limbs(part(modulus, 0, length)?), inverse), part(result, 0, length)?);
    Some(0)
});

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_odd_number_of_digits_multiplies() {
        let mut digits = [0; 4];
        write_digits(&product(&limbs(&[-1, -1, -1]), &limbs(&[-1])).unwrap(), &mut digits);
        assert_eq!(digits, [-2, -1, -1, 1]);
    }

    #[test]
    fn reduction_divides_by_the_radix() {
        let modulus = u64::MAX - 58;
        let newton = |inverse: u64, _| inverse.wrapping_mul(2u64.wrapping_sub(modulus.wrapping_mul(inverse)));
        let inverse = (0..6).fold(1, newton).wrapping_neg();
        for x in [0, 1, 12345, modulus / 3, modulus - 1] {
            let reduced = reduce(product(&[x], &[x]).unwrap(), &[modulus], inverse)[0];
            let [x, reduced, modulus] = [x, reduced, modulus].map(u128::from);
            assert_eq!((reduced << 64) % modulus, x * x % modulus);
        }
    }
}
