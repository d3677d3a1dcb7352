//! The permutation Keccak-f\[1600\] (FIPS 202, section 3). Wire `i` is bit `i` of the state's string.
//!
//! It has one form for both goals: 38,400 ANDs at depth 24.

use std::sync::{Arc, LazyLock};

use crate::{Builder, Function, Wire};

/// The bits in the state.
pub const STATE_BITS: usize = 1600;

/// The lane at `(x, y)` has index `x + 5y`.
type Lanes = Vec<Vec<Wire>>;

/// The permutation.
pub fn permutation() -> Arc<Function> {
    static FUNCTION: LazyLock<Arc<Function>> = LazyLock::new(|| {
        Function::new(
            "keccak-f",
            &[STATE_BITS],
            STATE_BITS,
            |builder, inputs, _| {
                let mut lanes: Lanes = inputs[0].chunks(64).map(Vec::from).collect();
                let mut register = 1;
                for _ in 0..24 {
                    let mixed = theta(builder, &lanes);
                    lanes = chi(builder, &rho_pi(&mixed));
                    iota(builder, &mut lanes[0], &mut register);
                }
                lanes.concat()
            },
        )
    });
    FUNCTION.clone()
}

/// The permutation with the 200 bytes of its input and of its output in reverse order, as the public Bristol Fashion
/// file `Keccak_f.txt` has them. The bits of each byte keep their order.
pub fn reversed_permutation() -> Arc<Function> {
    Function::new(
        "reversed keccak-f",
        &[STATE_BITS],
        STATE_BITS,
        |builder, inputs, goal| {
            let reversed = |wires: &[Wire]| Vec::from_iter(wires.rchunks(8).flatten().copied());
            reversed(&builder.call(permutation().circuit(goal), &reversed(&inputs[0])))
        },
    )
}

fn rotate(lane: &[Wire], left: usize) -> Vec<Wire> {
    let mut lane = lane.to_vec();
    lane.rotate_right(left % 64);
    lane
}

fn theta(builder: &mut Builder, lanes: &Lanes) -> Lanes {
    let parities: Lanes = (0..5)
        .map(|x| {
            (1..5).fold(lanes[x].clone(), |sum, y| {
                builder.xor_words(&sum, &lanes[x + 5 * y])
            })
        })
        .collect();
    let effects: Lanes = (0..5)
        .map(|x| builder.xor_words(&parities[(x + 4) % 5], &rotate(&parities[(x + 1) % 5], 1)))
        .collect();
    (0..25)
        .map(|index| builder.xor_words(&lanes[index], &effects[index % 5]))
        .collect()
}

fn rho_pi(lanes: &Lanes) -> Lanes {
    let mut moved = lanes.clone();
    let mut x = 1;
    let mut y = 0;
    for step in 1..=24 {
        let lane = rotate(&lanes[x + 5 * y], step * (step + 1) / 2);
        (x, y) = (y, (2 * x + 3 * y) % 5);
        moved[x + 5 * y] = lane;
    }
    moved
}

fn chi(builder: &mut Builder, lanes: &Lanes) -> Lanes {
    let mut bit = |index: usize, z: usize| {
        let [this, next, last] =
            [0, 1, 2].map(|ahead| lanes[index / 5 * 5 + (index + ahead) % 5][z]);
        let clear = builder.not(next);
        let product = builder.and(clear, last);
        builder.xor(this, product)
    };
    (0..25)
        .map(|index| (0..64).map(|z| bit(index, z)).collect())
        .collect()
}

/// Adds the round constant, whose seven bits are the next outputs of a feedback shift register.
fn iota(builder: &mut Builder, lane: &mut [Wire], register: &mut u8) {
    for position in (0..7).map(|j| (1 << j) - 1) {
        lane[position] = builder.xor(lane[position], Wire::constant(*register & 1 == 1));
        *register = (*register << 1) ^ ((*register >> 7) * 0x71);
    }
}
