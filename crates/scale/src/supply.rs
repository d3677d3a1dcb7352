//! How much the players preprocess, and when.
//!
//! By default they fill their queues for as long as they live, which takes the cores from the timed part. So they are told
//! to make just what the run needs, before it starts. They print nothing meanwhile, and a queue stops growing at five
//! million. So a long run starts on a part of its supply, and the rest is made as it goes.

use tracing::warn;

use crate::compile::Needs;
use crate::{Compiled, Result, refuse};

/// A player makes daBits in lots of so many. A lot takes up to so many random bits, and as many input masks of each player.
const DABIT_LOT: usize = 8192;
const LOT_COST: usize = 10_000;
const SPARE: usize = 1000;
/// The most triples, and the most bits, that are made for the requests before the program starts.
const MOST_AHEAD: usize = 200_000;
/// The most that a queue holds. A player that makes them faster than it spends them keeps them all in memory.
const MOST: usize = 5_000_000;
/// The most input masks of each player that its queue holds, where their number is left open.
const MASK_QUEUE: usize = 100_000;

/// The flags that give so many `parties` their supply for so many `requests`, the first of which only warms up.
pub fn flags(compiled: &Compiled, requests: usize, parties: usize) -> Result<Vec<String>> {
    let supply = |requests: usize| {
        let total = |count: fn(&Needs) -> usize| {
            count(&compiled.setup.needs) + requests * count(&compiled.request.needs)
        };
        let for_dabits = LOT_COST * total(|needs| needs.dabits).div_ceil(DABIT_LOT);
        [
            total(|needs| needs.triples),
            total(|needs| needs.bits) + for_dabits,
            total(|needs| needs.masks) + for_dabits,
        ]
        .map(|count| count + SPARE)
    };
    let needed = supply(requests);
    let ahead = supply(0).map(|count| MOST.min(count + MOST_AHEAD));
    let is_within =
        |supply: [usize; 3], most: [usize; 3]| supply[0] <= most[0] && supply[1] <= most[1];
    let fitting = |most| {
        (2..requests)
            .take_while(|&count| is_within(supply(count), most))
            .count()
    };
    if !is_within(needed, [MOST; 3]) {
        refuse!(
            "SCALE-MAMBA's queues hold the preprocessing for {} requests to this program; lower --runs or --batch",
            fitting([MOST; 3])
        );
    } else if !is_within(needed, ahead) {
        warn!(
            "the players preprocess {} of these requests beforehand, so the times of the others include some preprocessing",
            fitting(ahead)
        );
    }
    let [triples, bits, masks] = needed;
    let least = format!("{},{SPARE},{}", triples.min(ahead[0]), bits.min(ahead[1]));
    let most = format!("{triples},{SPARE},{bits}");
    let masks = if masks <= MASK_QUEUE {
        parties * masks
    } else {
        0
    };
    Ok(["-min", &least, "-max", &most, "-maxI", &masks.to_string()]
        .map(String::from)
        .into())
}
