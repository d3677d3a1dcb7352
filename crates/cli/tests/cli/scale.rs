//! `run --backend scale` and `emit`: on the real system where `SCALE_HOME` is set, and on stand-ins that fail.

use std::os::unix::fs::PermissionsExt;

use crate::Desk;
use crate::failures::wait_until;

pub fn installed() -> bool {
    std::env::var_os("SCALE_HOME").is_some()
        || (quorate_testkit::skip("SCALE_HOME is not set"), false).1
}

#[test]
fn openssl_accepts_signatures_from_the_real_system() {
    let desk = Desk::new();
    desk.write("file", "a message");
    desk.write(
        "bank.toml",
        include_str!("../../../../Data/access/bank.toml"),
    );
    for flags in [
        "eddsa --engine rss",
        "eddsa --engine hss --sharing shamir",
        "eddsa --scheme ed448 --sharing shamir",
        "rescue-eddsa --access bank.toml",
    ] {
        if installed() {
            assert_eq!(
                desk.json(&format!("run {flags} --backend scale file --out out"))["checked"],
                true
            );
            desk.openssl_accepts("out/public.pem", "file", "out/message.sig");
        }
    }
}

#[test]
fn lakey_and_a_circuit_equal_their_references_on_the_real_system() {
    if installed() {
        let desk = Desk::new();
        desk.write("circuit", "2 6\n2 2 2\n1 2\n2 1 0 2 4 AND\n2 1 1 3 5 XOR\n");
        assert_eq!(
            desk.json("run circuit circuit --input 3 --input 1 --backend scale")["outputs"][0],
            "3"
        );
        assert_eq!(desk.json("run circuit circuit --input 2:3 --input 3:1 --output-to 2 --backend scale --engine hss")["outputs"][0], "3");
        let report = desk.json("run lakey --batch 2 --backend scale");
        assert!(
            report["checked"] == true
                && report["backend"] == "scale"
                && report["online_bytes"].is_null()
        );
    }
}

#[test]
fn what_is_emitted_runs_as_it_stands_on_the_real_system() {
    let desk = Desk::new();
    desk.write("file", "a message");
    desk.write("circuit", "2 6\n2 2 2\n1 2\n2 1 0 2 4 AND\n2 1 1 3 5 XOR\n");
    desk.ok("emit circuit circuit --input 2: --input 3: --output-to 1 --out circuits");
    desk.fails("play circuits", 2, "has 2 inputs");
    desk.fails(
        "play circuits --input 1:3 --input 3:1",
        2,
        "run `quorate emit` again",
    );
    desk.fails("play file", 2, "give a folder from `quorate emit`");
    // The fixture is the job that the same command wrote in version 1 of its format.
    desk.write("circuits/job.bin", include_bytes!("../fixtures/job-1.bin"));
    desk.fails("play circuits --input 2:3", 2, "has 2 inputs");
    if !installed() {
        return;
    }
    assert_eq!(
        desk.ok("play circuits --input 2:3 --input 3:1"),
        "output 3\n"
    );

    desk.ok("emit eddsa file --out signing");
    let printed = desk.ok("play signing --sharing shamir");
    let value = |name| {
        printed
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .unwrap()
    };
    desk.write(
        "key.der",
        hex::decode(format!("302a300506032b6570032100{}", value("public key "))).unwrap(),
    );
    desk.write("signature", hex::decode(value("output ")).unwrap());
    desk.openssl_accepts("key.der", "file", "signature");
}

#[test]
fn mp_spdz_hashes_as_the_clear_circuit_does() {
    let desk = Desk::new();
    if std::env::var_os("MP_SPDZ_HOME").is_none() {
        desk.fails("run mp-spdz", 2, "set MP_SPDZ_HOME");
        return quorate_testkit::skip("MP_SPDZ_HOME is not set");
    }
    let report =
        desk.json("run mp-spdz --hash shake256 --blocks 2 --batch 70 --runs 2 --timeout 900");
    assert!(
        report["checked"] == true
            && report["and_gates"] == 2 * 38_400
            && report["online_ms_sd"].is_number()
    );
    desk.fails(
        "run mp-spdz --garbled --access 4,1",
        2,
        "--garbled needs --access 3,1",
    );
    desk.fails("run mp-spdz --triples p256", 2, "T = N - 1");
    for (flags, engine) in [
        ("--triples p256 --batch 9", "mascot"),
        ("--hash shake256", "tinier"),
    ] {
        let report = desk.json(&format!("run mp-spdz --access 2,1 {flags} --timeout 900"));
        assert!(report["checked"] == true && report["engine"] == engine);
    }
}

#[test]
fn emit_needs_no_installation_and_overwrites_nothing() {
    let desk = Desk::new();
    for (engine, layered) in [("rss", true), ("hss", false)] {
        assert!(
            desk.command(&format!("emit eddsa --engine {engine} --out {engine}"))
                .env_remove("SCALE_HOME")
                .status()
                .unwrap()
                .success()
        );
        assert!(
            desk.read(&format!("{engine}/Programs/quorate/quorate-0.asm"))
                .windows(7)
                .any(|line| line == b"gc 105\n")
        );
        let stats = desk.json(&format!(
            "circuit stats {engine}/Circuits/Bristol/sha512.txt"
        ));
        assert!(stats["and_gates"].as_u64() > Some(50_000), "{stats}");
        assert_eq!(
            desk.read(&format!("{engine}/Circuits/Bristol/sha512.txt"))
                .windows(4)
                .any(|gate| gate == b"MAND"),
            layered
        );
    }
    desk.fails("emit lakey --out rss", 2, "not empty");
    desk.fails("emit lakey", 2, "--out");
}

impl Desk {
    /// Makes the folder `home` look like an installation whose programs are these shell commands.
    fn install(&self, setup: &str, player: &str) {
        std::fs::create_dir_all(self.path("home/Circuits/Bristol")).unwrap();
        for name in [
            "adder64",
            "sub64",
            "mult2_64",
            "mult64",
            "divide64",
            "neg64",
            "zero_equal",
        ] {
            self.write(&format!("home/Circuits/Bristol/{name}.txt"), "");
        }
        for (name, body) in [
            ("home/SetupBinary.x", setup),
            ("home/PlayerBinary.x", player),
            ("assembler", ""),
        ] {
            self.write(name, format!("#!/bin/sh\n{body}\n"));
            std::fs::set_permissions(self.path(name), PermissionsExt::from_mode(0o755)).unwrap();
        }
    }

    #[track_caller]
    fn scale_fails(&self, home: &str, scasm: &str, status: i32, cause: &str) {
        let mut command = self.command("run lakey --backend scale --timeout 8");
        let output = command
            .env("SCALE_HOME", home)
            .env("SCASM", scasm)
            .env("TMPDIR", self.path("tmp"))
            .output()
            .unwrap();
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.code() == Some(status) && message.contains(cause),
            "{}: {message}",
            output.status
        );
        assert_eq!(self.path("tmp").read_dir().unwrap().count(), 0);
    }
}

#[test]
fn what_is_wrong_with_an_installation_is_named_and_nothing_stays_behind() {
    let desk = Desk::new();
    std::fs::create_dir(desk.path("tmp")).unwrap();
    desk.scale_fails("", "", 2, "SCALE_HOME");
    desk.scale_fails("home", "", 2, "has no SetupBinary.x");
    desk.install(
        "echo 'what():  gfp<3> too small for modulus.' >&2; exit 1",
        "",
    );
    desk.scale_fails("home", "", 2, "no scasm");
    desk.scale_fails("home", "assembler", 2, "MAX_GFP and MAX_MOD of at least 4");

    let setup = "echo 7 0 0 0  3 2  1 2  1 3  1 4  3  1 1 1 > Data/SharingData.txt";
    let stays = format!(
        "echo $$ >> '{}'; exec sleep 600",
        desk.path("players").display()
    );
    desk.install(
        setup,
        &format!(
            "case \"$*\" in *' 1 Programs'*) echo 'out of memory' >&2; exit 9;; esac; {stays}"
        ),
    );
    desk.scale_fails(
        "home",
        "assembler",
        3,
        "party-2: the player died (exit status: 9): out of memory",
    );
    desk.install(setup, &stays);
    desk.scale_fails("home", "assembler", 3, "silent for 8 s");
    let ended = |pid: &str| {
        std::fs::read(format!("/proc/{pid}/cmdline"))
            .unwrap_or_default()
            .is_empty()
    };
    let all_ended = || {
        String::from_utf8(desk.read("players"))
            .unwrap()
            .lines()
            .all(ended)
    };
    wait_until(all_ended);

    // A driver that is killed leaves neither a tool nor its folder.
    desk.write("players", "");
    desk.install(&stays, "");
    let mut command = desk.command("run lakey --backend scale");
    let mut driver = command
        .env("SCALE_HOME", "home")
        .env("SCASM", "assembler")
        .env("TMPDIR", desk.path("tmp"))
        .spawn()
        .unwrap();
    wait_until(|| desk.read("players").ends_with(b"\n"));
    driver.kill().and_then(|()| driver.wait()).unwrap();
    wait_until(|| all_ended() && desk.path("tmp").read_dir().unwrap().count() == 0);

    desk.install(setup, &stays);
    desk.write("home/unshare", "#!/bin/sh\nexit 1\n");
    desk.outside("chmod +x home/unshare");
    let mut command = desk.command("run lakey --backend scale");
    command.env(
        "PATH",
        format!("{}:/usr/bin:/bin", desk.path("home").display()),
    );
    let output = command
        .env("SCALE_HOME", "home")
        .env("SCASM", "assembler")
        .output()
        .unwrap();
    assert!(
        output.status.code() == Some(2)
            && String::from_utf8_lossy(&output.stderr).contains("no network namespace")
    );

    desk.fails("run eddsa --backend scale --sec 64", 2, "--sec 40");
    desk.fails(
        "run eddsa --backend scale --rtt 1ms",
        2,
        "or emulated network",
    );
}
