//! shop PORT MODE fault|twin: a service with a thread for each connection.
use std::fs::File;
use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, thread};

struct Shop {
    mode: String,
    faulty: bool,
    requests: Mutex<u64>,
    ledger: File,
}

#[inline(never)]
fn render_thumbnail(pixels: u64) {
    let mut shade = 1u64;
    for pixel in 0..pixels {
        shade = shade.wrapping_mul(6364136223846793005) ^ (shade >> 29) ^ pixel;
    }
    unsafe { std::ptr::read_volatile(&shade) };
}

#[inline(never)]
fn compact_index(shop: &Shop) {
    let _guard = shop.requests.lock().unwrap();
    let start = Instant::now();
    while shop.faulty && start.elapsed() < Duration::from_millis(80) {}
}

#[inline(never)]
fn append_entry(shop: &Shop, number: u64) {
    shop.ledger.write_all_at(&number.to_le_bytes(), number % 512 * 8).unwrap();
    if shop.faulty {
        shop.ledger.sync_data().unwrap();
    }
}

fn answer(shop: &Shop, mut stream: &TcpStream) {
    for line in BufReader::new(stream).lines().map_while(Result::ok) {
        if !line.is_empty() {
            continue;
        }
        let number = {
            let mut requests = shop.requests.lock().unwrap();
            *requests += 1;
            *requests
        };
        match shop.mode.as_str() {
            "render" if shop.faulty && number % 20 == 0 => render_thumbnail(40_000_000),
            "compute" => render_thumbnail(1_500_000),
            "sync" => append_entry(shop, number),
            _ => {}
        }
        let _ = stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok");
    }
}

fn main() {
    let args: Vec<String> = env::args().collect();
    let shop = Arc::new(Shop {
        mode: args[2].clone(),
        faulty: args[3] == "fault",
        requests: Mutex::new(0),
        ledger: File::create("ledger.log").unwrap(),
    });
    // Its block is laid out first, so that a sync does not hold up the file system's journal.
    shop.ledger.write_all_at(&[0; 4096], 0).unwrap();
    shop.ledger.sync_all().unwrap();
    if shop.mode == "mutex" {
        let shop = shop.clone();
        thread::spawn(move || loop {
            thread::sleep(Duration::from_millis(250));
            compact_index(&shop);
        });
    }
    for stream in TcpListener::bind(format!("127.0.0.1:{}", args[1])).unwrap().incoming() {
        let shop = shop.clone();
        thread::spawn(move || answer(&shop, &stream.unwrap()));
    }
}
