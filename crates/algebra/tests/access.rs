//! Access structures that are taken, and the reason given for each that is not.

use quorate_algebra::{Access, Replicated};

const FOUR: &str = r#"parties = ["a", "b", "c", "d"]"#;

fn layout(access: Result<Access, quorate_algebra::AccessError>) -> Result<Replicated, String> {
    Replicated::try_from(access.map_err(|error| error.to_string())?)
        .and_then(Replicated::q2)
        .map_err(|error| error.to_string())
}

fn file(rest: &str) -> Result<Replicated, String> {
    layout(Access::from_toml(&format!(
        "{FOUR}\n{}",
        rest.replace('\'', "\"")
    )))
}

#[test]
fn q2_and_the_limit_on_components_are_conditions_of_replicated_sharing_alone() {
    for (parties, corrupt) in [(2, 1), (5, 4), (11, 5)] {
        let access = Access::threshold(parties, corrupt).unwrap();
        let all = Vec::from_iter(0..=corrupt);
        assert!(access.is_qualified(&all) && !access.is_qualified(&all[1..]));
        assert!(layout(Ok(access)).is_err());
    }
}

#[test]
fn a_threshold_has_one_component_for_each_set() {
    for (parties, corrupt, components) in [
        (3, 1, 3),
        (4, 1, 4),
        (5, 1, 5),
        (5, 2, 10),
        (7, 3, 35),
        (9, 4, 126),
    ] {
        let access = layout(Access::threshold(parties, corrupt)).unwrap();
        assert_eq!(
            (access.components(), access.corrupt()),
            (components, Some(corrupt))
        );
        assert_eq!(access.to_string(), format!("{parties},{corrupt}"));
    }
}

#[test]
fn neither_order_nor_sets_that_are_not_maximal_change_a_structure() {
    let plain = file("unqualified = [['a'], ['b'], ['c', 'd']]").unwrap();
    assert_eq!(
        file("unqualified = [['d'], ['d', 'c'], ['b'], [], ['a'], ['b']]").unwrap(),
        plain
    );
    assert_eq!((plain.corrupt(), plain.held_by(2)), (None, vec![0, 1]));
    assert_eq!(plain.to_string(), "{a} {b} {c, d}");
    assert_eq!(
        file("unqualified = [['d'], ['c'], ['b'], ['a']]"),
        file("corrupt = 1")
    );
}

#[test]
fn a_bad_file_is_refused_with_its_cause() {
    for (rest, cause) in [
        (
            "unqualified = [['a', 'b'], ['c', 'd']]",
            "not Q2: {a, b} and {c, d}",
        ),
        (
            "unqualified = [['a', 'b', 'c', 'd']]",
            "is in every maximal set",
        ),
        ("corrupt = 2", "not Q2: {a, b} and {c, d}"),
        (
            "unqualified = [['a'], ['b'], ['c']]",
            "\"d\" is in no unqualified set",
        ),
        ("unqualified = []", "\"a\" is in no unqualified set"),
        (
            "unqualified = [['a', 'd'], ['b', 'd'], ['c', 'd']]",
            "\"d\" is in every maximal set",
        ),
        (
            "unqualified = [['a'], ['e']]",
            "\"e\" is in a set but not among the parties",
        ),
        ("unqualified = [['a', 'a']]", "\"a\" is repeated"),
        ("corrupt = 1\nunqualified = []", "exactly one"),
        ("corrupt = 0", "at least one"),
        ("corupt = 1", "line 2"),
    ] {
        let error = file(rest).unwrap_err();
        assert!(error.contains(cause), "{rest} gave {error}");
    }
    let repeated = Access::from_toml("parties = ['a', 'b', 'a']\ncorrupt = 1").unwrap_err();
    assert!(repeated.to_string().contains("\"a\" is repeated"));
}

#[test]
fn a_structure_that_is_too_large_is_counted_without_being_built() {
    for (parties, corrupt, cause) in [
        (11, 5, "462 components"),
        (31, 15, "300540195 components"),
        (101, 50, "101 parties"),
        (33, 1, "33 parties"),
        (usize::MAX, 1, "the limit is 32"),
        (5, 4, "not Q2"),
        (5, usize::MAX, "at least one"),
    ] {
        let error = layout(Access::threshold(parties, corrupt)).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn qualified_sets_give_the_structure_in_which_just_their_supersets_are_qualified() {
    assert_eq!(
        file(
            "qualified = [['a', 'b'], ['a', 'c'], ['d', 'a'], ['b', 'c'], ['b', 'd'], ['a', 'b', 'c']]"
        ),
        file("unqualified = [['a'], ['b'], ['c', 'd']]")
    );
    let names = |set: u8| {
        Vec::from_iter(
            (0..6)
                .filter(|party| set >> party & 1 == 1)
                .map(|party| format!("p{party}")),
        )
    };
    let mut taken = 0;
    for seed in 0..200 {
        let sets = Vec::from_iter(
            quorate_testkit::bytes(seed, 2 + seed % 6)
                .into_iter()
                .map(|byte| byte % 64),
        );
        let lists = Vec::from_iter(sets.iter().copied().map(names));
        let Ok(access) =
            Access::from_toml(&format!("parties = {:?}\nqualified = {lists:?}", names(63)))
        else {
            continue;
        };
        taken += 1;
        for present in 0..64u8 {
            let members = Vec::from_iter((0..6).filter(|party| present >> party & 1 == 1));
            assert_eq!(
                access.is_qualified(&members),
                sets.iter().any(|set| set & present == *set)
            );
        }
    }
    assert!(taken > 40, "{taken}");

    for (rest, cause) in [
        ("qualified = [['a'], ['b', 'c', 'd']]", "hold the whole key"),
        ("qualified = [['a', 'b', 'c']]", "hold nothing"),
        ("qualified = [['a', 'e']]", "not among the parties"),
        ("qualified = []", "hold nothing"),
        ("qualified = [[]]", "hold the whole key"),
        ("qualified = [['a', 'b']]\ncorrupt = 1", "exactly one"),
    ] {
        assert!(file(rest).unwrap_err().contains(cause), "{rest}");
    }
    // Sixteen pairs leave 65,536 maximal sets.
    let many = Vec::from_iter((0..32).map(|party| format!("p{party}")));
    let pairs = format!(
        "parties = {many:?}\nqualified = {:?}",
        Vec::from_iter(many.chunks(2))
    );
    assert_eq!(
        Access::from_toml(&pairs),
        Err(quorate_algebra::AccessError::TooIntricate)
    );
}

#[test]
fn every_qualified_set_is_a_quorum_and_the_least_of_them_are_listed() {
    let files = [
        "corrupt = 1",
        "corrupt = 2",
        "unqualified = [['a', 'b'], ['c', 'd'], ['a', 'c']]",
        "unqualified = [['a'], ['b'], ['c', 'd']]",
    ];
    for file in files {
        let access =
            Replicated::try_from(Access::from_toml(&format!("{FOUR}\n{file}")).unwrap()).unwrap();
        let mut least = Vec::new();
        for set in (0..16).map(|set| Vec::from_iter((0..4).filter(|party| set >> party & 1 == 1))) {
            let without =
                |spared| Vec::from_iter(set.iter().copied().filter(|&party| party != spared));
            let is_least = access.is_qualified(&set)
                && set
                    .iter()
                    .all(|&party| !access.is_qualified(&without(party)));
            least.extend(is_least.then(|| set.clone()));
            let quorum = access.quorum(&set);
            assert!(quorum.is_some() || !is_least);
            let Some(quorum) = quorum else { continue };
            assert!(access.is_qualified(&set) && quorum.is_bare() == access.among(&set).is_none());
            for (component, &into) in quorum.folds.iter().enumerate() {
                assert!(
                    quorum
                        .access
                        .holders(into)
                        .iter()
                        .all(|place| access.holders(component).contains(set[place]))
                );
            }
        }
        least.sort();
        assert_eq!(access.least_qualified().unwrap(), least, "{file}");
    }
}
