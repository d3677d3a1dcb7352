//! The tables of PRFs: those of Grassi and others, LaKey's Table 3, and that of Chuengsatiansup and Stehlé.

use std::collections::HashMap;

use itertools::{chain, iproduct};
use serde_json::Value;

use super::{
    Cell, Extent, Source, add, begin, cell, lakey_figures, lakey_flags, published, rounded,
};

const GRASSI: &str = include_str!("../../../../../Data/papers/grassi.csv");
const OTHERS: &str = include_str!("../../../../../Data/papers/lakey-others.csv");
const GGM: &str = include_str!("../../../../../Data/papers/chuengsatiansup-stehle.csv");

/// Each network's table, the prefix of its published columns, and its flags.
const NETWORKS: [[&str; 3]; 2] = [
    ["Table 3: a LAN of 1 Gbit/s", "lan", "bandwidth=1Gbit"],
    [
        "Table 4: a round trip of 100 ms, at 50 Mbit/s",
        "wan",
        "rtt=100ms bandwidth=50Mbit",
    ],
];

type Published = HashMap<String, String>;

fn joint(row: &Published, flags: &str) -> Cell {
    cell(&format!(
        "program={} variant={} engine=rss sec=40 {flags}",
        row["program"], row["variant"]
    ))
}

/// The cells of latency and of throughput.
fn on_network(row: &Published, [_, prefix, flags]: [&str; 3], extent: Extent) -> [Cell; 2] {
    let batch = match (&*row["variant"], &*row["program"]) {
        ("bit", _) | (_, "aes" | "lowmc") => 4096,
        _ if extent.quick => 128,
        _ => 1024,
    };
    let runs = if extent.quick || prefix == "wan" {
        [1, 1]
    } else {
        [15, 3]
    };
    [
        joint(row, &format!("{flags} runs={}", runs[0])),
        joint(row, &format!("{flags} runs={} batch={batch}", runs[1])),
    ]
}

fn single(row: &Published) -> Cell {
    joint(row, "runs=9")
}

fn clear(row: &Published) -> Cell {
    cell(&format!("program=ggm variant={} runs=51", row["variant"]))
}

pub fn cells(extent: Extent) -> Vec<Cell> {
    let networks = NETWORKS.into_iter().take(if extent.quick { 1 } else { 2 });
    let grassi = iproduct!(networks, published(GRASSI))
        .flat_map(move |(network, row)| on_network(&row, network, extent));
    let ggm = published(GGM);
    let others = published(OTHERS);
    chain!(ggm.iter().map(clear), others.iter().map(single), grassi).collect()
}

fn bold<'a>(row: &'a Published, columns: &'a [String]) -> impl Iterator<Item = Option<String>> {
    columns
        .iter()
        .map(|column| Some(format!("**{}**", row.get(column)?)))
}

pub fn tables<'a>(
    page: &mut super::Page,
    extent: Extent,
    report: &dyn Fn(&Cell) -> Option<&'a Value>,
) {
    for network @ [title, prefix, _] in NETWORKS.into_iter().take(if extent.quick { 1 } else { 2 })
    {
        let headings = [
            "PRF",
            "source",
            "latency, ms",
            "rounds",
            "batch",
            "its online ms",
            "online, a second",
            "preprocessing, a second",
            "all in, a second",
        ];
        begin(
            page,
            &format!("Grassi, Rechberger, Rotaru, Scholl and Smart, {title}"),
            headings,
        );
        for row in published(GRASSI) {
            let columns = ["*_ms", "rounds", "*_batch", "", "*_ops", "*_prep", ""]
                .map(|column| column.replace('*', prefix));
            add(
                page,
                [&row["name"], "**published**: two parties"],
                bold(&row, &columns),
            );
            let [one, many] =
                on_network(&row, network, extent).map(|cell| report(&cell).unwrap_or(&Value::Null));
            let [online, offline] = ["online_ms", "offline_ms"].map(|field| many[field].as_f64());
            let rate = |ms: Option<f64>| Some(rounded(1000.0 * many["batch"].as_f64()? / ms?));
            let count = |value: &Value| value.as_u64().map(|count| count.to_string());
            let figures = [
                one["online_ms"].as_f64().map(rounded),
                count(&one["online_rounds"]),
                count(&many["batch"]),
                online.map(rounded),
                rate(online),
                rate(offline),
                rate(
                    online
                        .zip(offline)
                        .map(|(online, offline)| online + offline),
                ),
            ];
            add(page, ["", "ours: (3,1), with every check"], figures);
        }
    }

    let headings = [
        "PRF",
        "source",
        "online, ms",
        "preprocessing, ms",
        "online, MB",
        "total, MB",
        "rounds",
    ];
    begin(
        page,
        "Geihs and Montgomery, Table 3: PRFs among three parties",
        headings,
    );
    let columns = ["online_ms", "", "online_mb", "total_mb", "rounds"].map(String::from);
    let others = published(OTHERS)
        .into_iter()
        .map(|row| (row["name"].clone(), single(&row), row));
    let lakey = published(super::LAKEY).into_iter().take(4).map(|row| {
        (
            format!("LaKey {}", row["instance"].to_uppercase()),
            Source::Best.cell(&lakey_flags(&row["instance"]), extent),
            row,
        )
    });
    for (name, cell, row) in others.chain(lakey) {
        add(page, [&name, "**published**"], bold(&row, &columns));
        add(
            page,
            ["", "ours"],
            report(&cell)
                .map(lakey_figures)
                .unwrap_or_default()
                .into_iter()
                .take(columns.len()),
        );
    }

    begin(
        page,
        "Chuengsatiansup and Stehlé, Table 3: counter mode",
        ["PRF", "source", "cycles a byte"],
    );
    for row in published(GGM) {
        add(
            page,
            [&row["name"], "**published**"],
            bold(&row, &["cycles_per_byte".into()]),
        );
        let cycles = report(&clear(&row)).and_then(|report| report["cycles_per_byte"].as_f64());
        add(page, ["", "ours"], [cycles.map(rounded)]);
    }
}
