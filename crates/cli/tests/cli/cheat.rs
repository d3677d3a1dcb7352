//! `run --cheat`. `scripts/thorough` runs these tests in a build that has the feature too.

use crate::Desk;

#[test]
#[cfg(not(feature = "cheat"))]
fn the_default_build_cannot_cheat() {
    Desk::new().fails("run eddsa --cheat 2:hash", 2, "--features cheat");
}

#[test]
#[cfg(feature = "cheat")]
fn the_check_that_stops_a_cheater_is_named_by_an_honest_party() {
    let desk = Desk::new();
    desk.write("and", "1 3\n2 1 1\n1 1\n2 1 0 1 2 AND\n");
    for (flags, check) in [
        (
            "eddsa --engine rss --check triples --cheat 1:hash",
            "party-2: a check failed: a product of bits is wrong",
        ),
        (
            "eddsa --engine rss --check proof --cheat 3:conversion",
            "the proof of the products of bits is wrong",
        ),
        (
            "eddsa --engine rss --cheat 2:commitment",
            "an opened share is not the one",
        ),
        (
            "eddsa --engine hss --cheat 2:hash:labels",
            "a garbled row or an input label is wrong",
        ),
        (
            "rescue-eddsa --cheat 2:hash:piece",
            "a product of scalars is wrong",
        ),
        (
            "circuit and --input 1:1 --input 2:1 --cheat 2:inputs",
            "an opened share is not the one",
        ),
    ] {
        desk.fails(&format!("run {flags}"), 4, check);
    }
    desk.fails(
        "run eddsa --engine rss --cheat 2:nowhere",
        2,
        "hash:piece, ",
    );
    desk.fails("run eddsa --cheat 4:hash", 2, "only 3 parties");
    desk.fails("run eddsa --cheat hash", 2, "the number of a party");
    assert_eq!(desk.json("run eddsa")["checked"], true);
}

#[test]
#[cfg(feature = "cheat")]
fn a_build_that_can_cheat_refuses_stored_keys() {
    let desk = Desk::new();
    desk.write("file", "a message");
    desk.outside(concat!(
        "cp -r ",
        env!("CARGO_MANIFEST_DIR"),
        "/tests/fixtures/version-1 c"
    ));
    for line in [
        "init new",
        "sign --key ed25519 file",
        "serve c/party-1",
        "backup c/party-1 --out copy",
        "run eddsa --committee c",
        "silent deal new",
    ] {
        desk.fails(line, 2, "refuses stored keys");
    }
    assert!(!desk.path("new").exists());
}
