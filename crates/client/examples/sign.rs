//! Signs a message with a served committee: `cargo run -p quorate-client --example sign -- DIR KEY MESSAGE`.

use quorate_client::{Client, Key};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let [folder, key, message] = <[String; 3]>::try_from(Vec::from_iter(std::env::args().skip(1)))
        .map_err(|_| "give DIR KEY MESSAGE")?;
    let hex = |bytes: &[u8]| {
        bytes
            .iter()
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>()
    };

    let client = Client::connect(folder)?;
    println!("public key {}", hex(&client.public_key(Key::named(&key))?));
    println!(
        "signature  {}",
        hex(&client.sign(Key::named(&key), &[message])?[0])
    );
    Ok(())
}
