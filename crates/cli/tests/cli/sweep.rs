//! `scripts/sweep`, `scripts/reproduce` and `quorate cost`.

use std::collections::HashMap;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Output};

use crate::Desk;

impl Desk {
    pub fn script(&self, name: &str, line: &str) -> Command {
        let mut command = Command::new(format!(
            "{}/../../scripts/{name}",
            env!("CARGO_MANIFEST_DIR")
        ));
        command
            .args(line.split_whitespace())
            .current_dir(self.0.path());
        command
            .env("QUORATE", env!("CARGO_BIN_EXE_quorate"))
            .env("QUORATE_TIMEOUT", "120")
            .env("PARALLEL_HOME", self.0.path());
        command
    }

    fn rows(&self) -> Vec<HashMap<String, String>> {
        csv::Reader::from_path(self.path("out/results.csv"))
            .unwrap()
            .deserialize()
            .map(Result::unwrap)
            .collect()
    }
}

#[track_caller]
pub fn assert_ends(command: &mut Command, status: i32, message: &str) -> Output {
    let output = command.output().unwrap();
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.code() == Some(status) && messages.contains(message),
        "{}: {messages}",
        output.status
    );
    output
}

#[test]
fn a_sweep_gives_a_row_for_each_cell_and_a_plot_and_goes_on_where_it_stopped() {
    let desk = Desk::new();
    let line =
        "--program eddsa --access 3,1 --access 4,1 --engine rss --engine hss --runs 2 --out out";
    let output = assert_ends(&mut desk.script("sweep", line), 0, "[4/4]");
    let messages = String::from_utf8(output.stderr).unwrap();
    let turns = messages
        .lines()
        .filter_map(|line| Some(line.strip_prefix("run ")?.split_once(']')?.0));
    assert!(
        turns.eq((1..=2).flat_map(|run| (1..=4).map(move |cell| format!("{run} of 2: [{cell}/4")))),
        "{messages}"
    );
    let rows = desk.rows();
    let cells: Vec<_> = rows
        .iter()
        .map(|row| format!("{} {} {}", row["access"], row["engine"], row["checked"]))
        .collect();
    assert_eq!(
        cells,
        [
            "3,1 rss true",
            "3,1 hss true",
            "4,1 rss true",
            "4,1 hss true"
        ]
    );
    let times = ["online_ms_min", "online_ms", "online_ms_max"]
        .map(|field| rows[0][field].parse::<f64>().unwrap());
    assert!(times.is_sorted() && rows[0]["runs"] == "2" && !rows[0]["total_ms_ci_low"].is_empty());
    let spans = String::from_utf8(desk.read("out/spans.csv")).unwrap();
    assert_eq!(spans.matches(",hash,nonce,").count(), 4);
    assert_eq!(
        String::from_utf8(desk.read("out/table.md"))
            .unwrap()
            .lines()
            .filter(|line| line.starts_with('|'))
            .flat_map(|row| row.matches(" ± "))
            .count(),
        3 * 4
    );
    assert!(
        String::from_utf8(desk.read("out/time-by-access.svg"))
            .unwrap()
            .contains("time (ms)")
    );

    let journal = desk.read("out/cells.jsonl");
    desk.write("out/cells.jsonl", &journal[..journal.len() - 9]);
    assert_ends(&mut desk.script("sweep", line), 0, "1 of 4 cells to run");
    assert_eq!(desk.rows()[..2], rows[..2]);
    assert_ends(&mut desk.script("sweep", line), 0, "0 of 4 cells to run");
}

#[test]
fn a_journal_of_each_version_opens_and_a_newer_one_is_refused() {
    let desk = Desk::new();
    let journal = include_str!("../fixtures/sweep-1.jsonl");
    std::fs::create_dir(desk.path("out")).unwrap();
    for form in crate::saved_forms(journal) {
        desk.write("out/cells.jsonl", form);
        assert_ends(
            &mut desk.script("sweep", "--program lakey --out out"),
            0,
            "0 of 1 cells to run",
        );
        assert_eq!(desk.rows()[0]["online_rounds"], "8");
    }
    desk.write("out/cells.jsonl", include_str!("../fixtures/sweep-2.jsonl"));
    assert_ends(
        &mut desk.script("sweep", "--program lakey --runs 2 --out out"),
        0,
        "0 of 1 cells to run",
    );
    assert_eq!(desk.rows()[0]["runs"], "2");
    desk.write(
        "out/cells.jsonl",
        journal.replace("\"version\":1", "\"version\":3"),
    );
    assert_ends(
        &mut desk.script("sweep", "--program lakey --out out"),
        2,
        "newer release",
    );
}

#[test]
fn a_failed_cell_is_reported_and_the_others_are_kept_and_text_stays_text() {
    let desk = Desk::new();
    let name = "=<b>&$(touch${IFS}ran)'{}";
    desk.write(name, "a message");
    let line = format!("--scheme ed448 --file {name} --file missing --context {name} --out out");
    assert_ends(&mut desk.script("sweep", &line), 3, "1 of 2 cells failed");
    let rows = desk.rows();
    assert!(
        rows[0]["checked"] == "true"
            && rows[0]["file"] == format!("'{name}")
            && rows[1]["error"].contains("missing")
    );
    let plot = String::from_utf8(desk.read("out/time-by-file.svg")).unwrap();
    assert!(plot.contains("&lt;b&gt;&amp;") && !plot.contains("<b>") && !desk.path("ran").exists());

    desk.write(name, "another message");
    desk.write("missing", "");
    assert_ends(&mut desk.script("sweep", &line), 0, "2 of 2 cells to run");
}

#[test]
fn a_file_that_changed_since_the_sweep_began_fails_its_cell_and_a_greeting_loses_nothing() {
    let desk = Desk::new();
    desk.write("file", "before");
    let cell = desk.ok("sweep plan file --out out");
    let outcome = desk.piped("sweep cell", cell.as_bytes());
    desk.piped(
        "sweep collect file --out out",
        &[b"Gr\xfc\xdfe\n", &outcome[..]].concat(),
    );
    desk.write("file", "after");
    assert!(
        String::from_utf8(desk.piped("sweep cell", cell.as_bytes()))
            .unwrap()
            .contains("differs")
    );
}

#[test]
fn every_threshold_is_swept_and_each_program_gets_its_own_flags() {
    let desk = Desk::new();
    let cells = desk.ok("sweep plan --program eddsa --program lakey --scheme ed448 --scheme ed448ph --max-parties 5 --out out");
    assert_eq!(cells.lines().count(), 4 * (2 + 1));
    assert!(cells.contains("\"5,2\"") && !cells.contains("\"4,2\""));
    for (line, cause) in [
        ("--runs 2", "--out"),
        ("--out out --colour red", "--colour is no flag"),
        ("--out out --program rsa", "eddsa, rescue-eddsa"),
        ("--out out --max-parties 2", "3 to 32"),
        ("--out out --runs", "needs a value"),
        ("--out out --input 1", "--input is no flag"),
        ("--colour -h --out out", "--colour is no flag"),
    ] {
        assert_ends(&mut desk.script("sweep", line), 2, cause);
    }

    std::fs::create_dir(desk.path("bin")).unwrap();
    for tool in ["bash", "dirname", "readlink"] {
        std::os::unix::fs::symlink(format!("/usr/bin/{tool}"), desk.path("bin").join(tool))
            .unwrap();
    }
    assert_ends(
        desk.script("sweep", "--out out")
            .env("PATH", desk.path("bin")),
        2,
        "apt install parallel",
    );
}

#[test]
fn the_tables_have_every_published_row_before_anything_is_measured() {
    let desk = Desk::new();
    let turns = desk.ok("sweep plan --papers --quick --out out");
    let is_first = |turn: &&str| turn.contains("\"run\":0") || turn.contains("\"run\":null");
    let cells = turns.lines().filter(is_first).count();
    let tables = desk.fails(
        "sweep collect --papers --quick --out out",
        3,
        &format!("{cells} of {cells} cells"),
    );
    assert_eq!(
        tables.matches("**published").count(),
        3 * 2 + (8 + 10) + (9 + 4 + 9) + 2
    );
    let turns =
        desk.ok("sweep plan --papers --table 4 --access 7,2 --runs 5 --network lan --out out");
    // Each curve by the paper's protocol and by ours, and the hash that a claim compares it with.
    assert!(
        turns.lines().count() == 2 * 3 * 5
            && turns
                .lines()
                .all(|turn| turn.contains("7,2") && turn.contains("\"lan\""))
    );
    assert_eq!(
        desk.ok("sweep plan --papers --quick --table 3 --mp-spdz DIR --out out")
            .matches("mp-spdz")
            .count(),
        2 * 4
    );
    for (line, cause) in [
        ("--batch 3", "takes only"),
        ("--table 5", "the tables are 2, 3, 4, "),
        ("--runs 1 --runs 2", "once"),
    ] {
        assert_ends(&mut desk.script("reproduce", line), 2, cause);
    }
}

#[test]
fn a_combination_that_cannot_exist_or_that_changes_nothing_makes_no_cell() {
    let desk = Desk::new();
    desk.write(
        "bank.toml",
        include_str!("../../../../Data/access/bank.toml"),
    );
    for (flags, cells) in [
        (
            "--program eddsa --program rescue-eddsa --scheme ed25519ph --scheme rescue-ed25519ph",
            2,
        ),
        ("--engine rss --engine hss --route majority --route ot", 3),
        ("--engine rss --engine mrz --access 3,1 --access 5,2", 3),
        (
            "--access 3,1 --access bank.toml --sharing shamir --sharing replicated",
            3,
        ),
        ("--backend native --backend scale --sec 40 --sec 64", 3),
        // A value that serves in no cell is a mistake, which its cells report.
        ("--scheme ed448 --scheme ed449", 2),
        ("--program eddsa --program rescue-eddsa --scheme ed448", 2),
    ] {
        assert_eq!(
            desk.ok(&format!("sweep plan {flags} --out out"))
                .lines()
                .count(),
            cells,
            "{flags}"
        );
    }
}

#[test]
fn predictions_are_swept_and_plotted_and_their_table_compiles_whatever_a_structure_is_called() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("folder")).unwrap();
    let name = "[50%]_{a}&$b#^~\\|<é>*字";
    desk.write(
        &format!("folder/{name}.toml"),
        "parties = ['a', 'b', 'c']\nqualified = [['a', 'b'], ['a', 'c'], ['b', 'c']]",
    );
    let line = format!(
        "--predict --program lakey --access 4,1 --access 11,5 --access folder/{name}.toml --runs 9 --out out --plot total_bytes"
    );
    assert_ends(&mut desk.script("sweep", &line), 0, "[3/3]");
    let rows = desk.rows();
    assert!(
        rows[1]["command"].starts_with("quorate cost")
            && rows[2]["structure"] == name
            && rows[2]["access"] == "3,1"
    );
    for file in ["total_bytes-by-access.svg", "table.md", "table.tex"] {
        let text = String::from_utf8(desk.read(&format!("out/{file}"))).unwrap();
        assert!(
            text.contains("(11,5)") && !text.contains("folder") && !text.contains("<é>"),
            "{text}"
        );
    }
    assert_ends(
        &mut desk.script("sweep", &format!("{line} --plot colour")),
        2,
        "--plot colour",
    );

    if Command::new("pdflatex").arg("--version").output().is_err() {
        return quorate_testkit::skip("there is no pdflatex");
    }
    desk.fails("sweep collect --papers --out out", 3, "did not run");
    desk.write("paper.tex", r"\documentclass{article}\usepackage{booktabs}\begin{document}\input{out/table}\input{out/tables}\end{document}");
    desk.outside("pdflatex -interaction=nonstopmode -halt-on-error paper.tex");
}

#[test]
fn a_sweep_that_is_told_to_stop_leaves_no_process() {
    let desk = Desk::new();
    let mut sweep = desk.script(
        "sweep",
        "--engine rss --rtt 10s --sec 40 --sec 41 --out out",
    );
    let mut sweep = sweep.stderr(std::process::Stdio::null()).spawn().unwrap();
    let commands = || {
        let processes = std::fs::read_dir("/proc")
            .unwrap()
            .map(|entry| entry.unwrap().path());
        // A process of ours hides its folder from the others, but not its arguments.
        let lines =
            processes.filter_map(|process| std::fs::read_to_string(process.join("cmdline")).ok());
        lines
            .filter(|line| line.contains("\0--rtt=10s\0--sec=4"))
            .count()
    };
    crate::failures::wait_until(|| commands() == 1);
    rustix::process::kill_process(
        rustix::process::Pid::from_child(&sweep),
        rustix::process::Signal::TERM,
    )
    .unwrap();
    assert_eq!(sweep.wait().unwrap().code(), Some(143));
    crate::failures::wait_until(|| commands() == 0);
}

/// It is stopped when the test ends.
struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = (
            rustix::process::kill_process(
                rustix::process::Pid::from_child(&self.0),
                rustix::process::Signal::TERM,
            ),
            self.0.wait(),
        );
    }
}

#[test]
fn cells_run_over_ssh() {
    // As root, sshd also wants the folder that its service would have made.
    if !std::path::Path::new("/usr/sbin/sshd").exists()
        || (rustix::process::getuid().is_root() && !std::path::Path::new("/run/sshd").exists())
    {
        return quorate_testkit::skip("there is no sshd that can start");
    }
    let desk = Desk::new();
    for key in ["host", "user"] {
        desk.outside(&format!("ssh-keygen -q -t ed25519 -N '' -f {key}"));
    }
    let port = TcpListener::bind("127.0.0.1:0")
        .unwrap()
        .local_addr()
        .unwrap()
        .port();
    let folder = desk.0.path().display();
    desk.write("sshd.conf", format!("ListenAddress 127.0.0.1:{port}\nHostKey {folder}/host\nAuthorizedKeysFile {folder}/user.pub\nStrictModes no\nPidFile none\nPasswordAuthentication no\n"));
    desk.write("ssh.conf", format!("Port {port}\nIdentityFile {folder}/user\nUserKnownHostsFile {folder}/known\nStrictHostKeyChecking no\nBatchMode yes\n"));
    let mut sshd = Command::new("timeout");
    sshd.args([
        "300",
        "/usr/sbin/sshd",
        "-D",
        "-f",
        &format!("{folder}/sshd.conf"),
        "-E",
        &format!("{folder}/log"),
    ]);
    let server = Server(sshd.spawn().unwrap());
    assert!((0..600).any(|_| {
        (
            std::thread::sleep(std::time::Duration::from_millis(50)),
            TcpStream::connect(("127.0.0.1", port)),
        )
            .1
            .is_ok()
    }));

    let mut sweep = desk.script(
        "sweep",
        "--program lakey --batch 1 --batch 2 --out out --sshlogin",
    );
    assert_ends(
        sweep.arg(format!("ssh -F {folder}/ssh.conf 127.0.0.1")),
        0,
        "[2/2]",
    );
    drop(server);
    assert!(
        desk.rows().iter().all(|row| row["checked"] == "true")
            && desk.path("out/throughput-by-batch.svg").exists()
    );
    assert!(
        String::from_utf8(desk.read("log"))
            .unwrap()
            .matches("Accepted publickey")
            .count()
            >= 2
    );
}

#[test]
fn predicted_rounds_and_bytes_are_the_measured_ones() {
    let desk = Desk::new();
    desk.write("long", [7; 900]);
    for flags in [
        "eddsa long --engine rss --batch 3 --check proof --optimize depth",
        "eddsa --scheme ed448ph --network regional --engine hss --access 4,1 --check triples",
        "rescue-eddsa --sharing shamir --engine rss",
        "lakey --batch 5000 --check proof --optimize size --engine rss",
    ] {
        let [predicted, measured] =
            ["cost", "run"].map(|command| desk.json(&format!("{command} {flags}")));
        for field in [
            "engine",
            "offline_rounds",
            "offline_bytes",
            "online_rounds",
            "online_bytes",
            "and_gates",
            "links",
        ] {
            assert!(
                !predicted[field].is_null() && predicted[field] == measured[field],
                "{field} of {flags}"
            );
        }
        for (name, span) in measured["spans"].as_object().unwrap() {
            for field in [
                "offline_rounds",
                "offline_bytes",
                "online_rounds",
                "online_bytes",
                "within",
            ] {
                assert_eq!(
                    predicted["spans"][name][field], span[field],
                    "{field} of {name} in {flags}"
                );
            }
        }
    }
    let large = desk.json("cost eddsa --access 21,2 --cores 21 --network intercontinental");
    assert!(
        large["engine"] == "hss"
            && large["online_rounds"] == 7
            && large["online_ms"].as_f64() > Some(350.0)
    );
    assert_eq!(desk.json("run eddsa --rtt 20ms")["engine"], "mrz");
}
