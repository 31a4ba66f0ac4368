//! How many young collections an object must survive to be promoted.
//!
//! Waiting pays only if objects die meanwhile. So survivors are promoted early if those of the next age have
//! mostly gone on living.

/// The age of old pages. A young page's is the number of collections that its objects have survived.
pub const OLD: u8 = 15;

/// Where more than this share of an age survives, it is not worth reaching.
const FUTILE_SURVIVAL: f64 = 0.7;
/// How many collections pass before such an age is tried again.
const RETRY_AFTER: u8 = 15;
/// Survivors that stay young may take one part in this many of the room that old pages leave.
const ROOM_SHARE: usize = 8;

/// The bytes of an age that a marking covered, and that it found live.
#[derive(Clone, Copy, Default)]
pub struct Survival {
    pub used: usize,
    pub live: usize,
}

pub struct Ageing {
    pub highest_threshold: u8,
    /// For how many more collections no survivor is to reach each age.
    shunned: [u8; OLD as usize],
}

impl Ageing {
    pub fn new(highest_threshold: u8) -> Self {
        Self { highest_threshold: highest_threshold.min(OLD - 1), shunned: Default::default() }
    }

    /// The age from which this collection promotes.
    pub fn threshold(&mut self, ages: &[Survival; OLD as usize], room: usize) -> u8 {
        for (shunned, age) in self.shunned.iter_mut().zip(ages) {
            let is_futile = age.live as f64 > FUTILE_SURVIVAL * age.used as f64;
            *shunned = if is_futile { RETRY_AFTER } else { shunned.saturating_sub(1) };
        }
        let mut staying = 0;
        let promotes = |&age: &u8| {
            staying += ages[usize::from(age)].live;
            staying > room / ROOM_SHARE || self.shunned[usize::from(age) + 1] != 0
        };
        (0..self.highest_threshold).find(promotes).unwrap_or(self.highest_threshold)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ages(live: &[usize]) -> [Survival; OLD as usize] {
        std::array::from_fn(|age| {
            live.get(age).map_or(Survival::default(), |&live| Survival { used: 100, live })
        })
    }

    #[test]
    fn survivors_wait_only_while_they_die_and_fit() {
        assert_eq!(Ageing::new(4).threshold(&ages(&[90, 10, 10]), 8000), 4);
        assert_eq!(Ageing::new(4).threshold(&ages(&[90, 10, 90]), 8000), 1);
        assert_eq!(Ageing::new(4).threshold(&ages(&[90, 10, 10]), 8 * 105), 2);
    }

    #[test]
    fn an_age_that_was_futile_is_tried_again() {
        let mut ageing = Ageing::new(4);
        assert_eq!(ageing.threshold(&ages(&[5, 99]), 8000), 0);
        assert_eq!(
            (0..99).position(|_| ageing.threshold(&ages(&[5]), 8000) == 4),
            Some(RETRY_AFTER as usize - 1)
        );
    }
}
