//! A served committee of three on loopback signs with wallet keys. Every signature is verified afterwards.

mod common;

use std::time::{Duration, Instant};

use quorate_client::{Client, Curve, Format, Key, Scheme};

use self::common::{Process, quorate};

const CURVE: Curve = Curve::Secp256k1;
const USERS: usize = 1000;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = tempfile::tempdir()?;
    assert!(quorate(folder.path(), "init c").status()?.success());
    for name in ["secp256k1", "hd", "lakey"] {
        let line = format!("keygen --committee c --key {name} --type {name}");
        assert!(quorate(folder.path(), &line).output()?.status.success());
    }
    let serve = |party| {
        quorate(folder.path(), &format!("serve c/party-{party}"))
            .spawn()
            .map(Process)
    };
    let _parties = (1..=3).map(serve).collect::<Result<Vec<_>, _>>()?;
    std::thread::sleep(Duration::from_secs(2));
    let client = Client::connect(folder.path().join("c"))?;
    let format = Format::new(Scheme::EcdsaDigest(CURVE));

    // The milliseconds of one batch, with a signature under each of the keys.
    let time = |keys: &[Key]| -> Result<f64, Box<dyn std::error::Error>> {
        std::thread::sleep(Duration::from_millis(20));
        let requests = Vec::from_iter(keys.iter().map(|&key| (key, [7; 32])));
        let start = Instant::now();
        let signatures = client.sign_many(&format, &requests)?;
        let elapsed = start.elapsed();
        let public_keys = match keys {
            [only] => vec![client.public_key(*only)?],
            _ => client.public_keys_of(keys)?,
        };
        for (public_key, signature) in public_keys.iter().zip(signatures) {
            assert!(format.verify(public_key, &[7; 32][..], &signature)?);
        }
        Ok(elapsed.as_secs_f64() * 1000.0)
    };
    let median = |mut times: Vec<f64>| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    };

    let paths = Vec::from_iter((0..USERS).map(|index| format!("m/44'/60'/0'/0/{index}")));
    let leaves = Vec::from_iter(paths.iter().map(|path| Key::at("hd", path, CURVE)));
    println!(
        "the first signature under {}: {:.0} ms",
        paths[0],
        time(&leaves[..1])?
    );
    println!(
        "the first under another account: {:.0} ms",
        time(&[Key::at("hd", "m/44'/60'/1'/0/0", CURVE)])?
    );
    let (mut later, mut stored) = (Vec::new(), Vec::new());
    for &leaf in &leaves[1..102] {
        later.push(time(&[leaf])?);
        stored.push(time(&[Key::named("secp256k1")])?);
    }
    let [later, stored] = [later, stored].map(median);
    println!(
        "a later one: {later:.2} ms, which is {:.2} times a stored key's {stored:.2}",
        later / stored
    );

    let identities = Vec::from_iter((0..USERS).map(|index| format!("user-{index}")));
    let users = Vec::from_iter(
        identities
            .iter()
            .map(|identity| Key::derived("lakey", identity.as_bytes(), CURVE)),
    );
    for (name, keys) in [("LaKey users", &users), ("paths of one account", &leaves)] {
        let times = (0..5).map(|_| time(keys)).collect::<Result<Vec<_>, _>>()?;
        println!(
            "{USERS} {name}: {:.0} ms at first, and {:.0} as the median of five",
            times[0],
            median(times.clone())
        );
    }
    Ok(())
}
