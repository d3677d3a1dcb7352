//! What parties agree on has a defined encoding, which no name in the source enters.

use quorate_algebra::Curve;
use quorate_dsl::{Graph, Program, digest};

fn graph(parameter: u8) -> Graph {
    Program::record(Curve::Ed25519, |program| {
        program.bind(parameter);
        let key = program.key_scalar();
        program.output(&(program.field().to_public() * key).reveal_times_generator());
    })
}

#[test]
fn a_digest_is_of_the_values_and_not_of_their_rust_names() {
    #[derive(serde::Serialize)]
    struct Renamed {
        any_name: u8,
        other: &'static str,
    }
    assert_eq!(
        digest(
            "label",
            &Renamed {
                any_name: 7,
                other: "x"
            }
        ),
        digest("label", &(7u8, "x"))
    );
    assert_ne!(digest("label", &("ab", "c")), digest("label", &("a", "bc")));
    assert_ne!(digest("label", &7u8), digest("other", &7u8));
    assert_ne!(digest("graph", &graph(1)), digest("graph", &graph(2)));
}

#[test]
fn the_encoding_of_a_graph_is_pinned() {
    assert_eq!(
        hex::encode(postcard::to_stdvec(&graph(1)).unwrap()),
        "00050100010003010000000000050101010b020200030115010300012001030101010401e9af3cb9bae95613168716830bf611c7f5e8d7fcb5004fccd4352863f8541bbe"
    );
    let transcript = [b"\x05graph", &postcard::to_stdvec(&graph(1)).unwrap()[..]].concat();
    assert_eq!(
        digest("graph", &graph(1)),
        blake3::derive_key("quorate transcript 1", &transcript)
    );
}
