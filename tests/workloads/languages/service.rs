// Two threads that compute, share a lock and sleep. Usage: service SECONDS
mod shop {
    use std::collections::HashMap;
    use std::sync::Mutex;
    use std::time::{Duration, Instant};

    pub type Store = Mutex<HashMap<String, u64>>;

    #[inline(never)]
    fn save(store: &Store, key: String) {
        let mut counts = store.lock().unwrap();
        std::thread::sleep(Duration::from_millis(2));
        *counts.entry(key).or_default() += 1;
    }

    #[inline(never)]
    fn parse(request: u64) -> String {
        let mut words: Vec<String> = (0..3000).map(|i| format!("{}", i * request % 9973)).collect();
        words.sort();
        words.swap_remove(1500)
    }

    #[inline(never)]
    pub fn serve(store: &Store, end: Instant) {
        for request in (1..).take_while(|_| Instant::now() < end) {
            save(store, parse(request));
        }
    }
}

fn main() {
    let seconds = std::env::args().nth(1).unwrap().parse().unwrap();
    let end = std::time::Instant::now() + std::time::Duration::from_secs_f64(seconds);
    let store = shop::Store::default();
    println!("ready");
    std::thread::scope(|scope| {
        scope.spawn(|| shop::serve(&store, end));
        shop::serve(&store, end);
    });
}
