//! Kernels in Rust. They are compiled for the host, with their bounds checks and panics.
use std::slice;
use std::sync::atomic::{AtomicU32, Ordering};

extern "C" {
    fn get_global_id(dimension: u32) -> usize;
}

/// Iterator adapters over a slice.
#[no_mangle]
pub unsafe extern "C" fn dot_rows(matrix: *const i32, vector: *const i32, out: *mut i64, n: usize) {
    let row = get_global_id(0);
    let left = slice::from_raw_parts(matrix.add(row * n), n);
    let pairs = left.iter().zip(slice::from_raw_parts(vector, n));
    *out.add(row) = pairs.filter(|(a, _)| **a % 3 != 0).map(|(a, b)| *a as i64 * *b as i64).sum();
}

/// Labeled `break` and `continue`, and a division that may panic.
#[no_mangle]
pub unsafe extern "C" fn next_prime(numbers: *mut u32, limit: u32) {
    let slot = &mut *numbers.add(get_global_id(0));
    let mut prime = 0;
    'candidates: for candidate in (*slot).max(2)..limit {
        for divisor in 2.. {
            if divisor * divisor > candidate {
                prime = candidate;
                break 'candidates;
            }
            if candidate % divisor == 0 {
                continue 'candidates;
            }
        }
    }
    *slot = prime;
}

enum Shape {
    Circle(f32),
    Rectangle { width: f32, height: f32 },
    Empty,
}

#[inline(never)]
fn decode_shape(words: &[f32]) -> Option<Shape> {
    match words[0] as i32 {
        0 => Some(Shape::Circle(words[1])),
        1 | 2 if words[2] > 1.0 => Some(Shape::Rectangle { width: words[1], height: words[2] }),
        3 => Some(Shape::Empty),
        _ => None,
    }
}

/// Enums with payloads, returned through memory.
#[no_mangle]
pub unsafe extern "C" fn measure_shapes(words: *const f32, areas: *mut f32) {
    let i = get_global_id(0);
    *areas.add(i) = match decode_shape(slice::from_raw_parts(words.add(3 * i), 3)) {
        Some(Shape::Circle(radius)) => std::f32::consts::PI * radius.powi(2),
        Some(Shape::Rectangle { width, height }) => width * height + width.hypot(height),
        Some(Shape::Empty) => 0.0,
        None => -1.0,
    };
}

/// Slice patterns over bytes.
#[no_mangle]
pub unsafe extern "C" fn count_utf8(text: *const u8, counts: *mut i32, width: usize) {
    let i = get_global_id(0);
    let (mut rest, mut count) = (slice::from_raw_parts(text.add(i * width), width), 0);
    *counts.add(i) = loop {
        rest = match rest {
            [] => break count,
            [0..=0x7F, tail @ ..] => tail,
            [0xC2..=0xDF, 0x80..=0xBF, tail @ ..] => tail,
            [0xE0..=0xEF, 0x80..=0xBF, 0x80..=0xBF, tail @ ..] => tail,
            _ => break -count,
        };
        count += 1;
    };
}

/// A local array with bounds checks, and overflow-aware arithmetic.
#[no_mangle]
pub unsafe extern "C" fn edit_distance(words: *const u8, distances: *mut u8, length: usize) {
    let i = get_global_id(0);
    let all = slice::from_raw_parts(words, (i + 2) * length);
    let (first, second) = all[i * length..].split_at(length);
    let mut row = [0u8; 16];
    row.iter_mut().enumerate().for_each(|(index, cell)| *cell = index as u8);
    for a in first {
        let mut diagonal = row[0];
        row[0] = diagonal.saturating_add(1);
        for (j, b) in second.iter().enumerate() {
            let best = (diagonal + (a != b) as u8).min(row[j].min(row[j + 1]) + 1);
            diagonal = std::mem::replace(&mut row[j + 1], best);
        }
    }
    *distances.add(i) = row[length];
}

/// 128-bit products, and checked arithmetic.
#[no_mangle]
pub unsafe extern "C" fn mix_seeds(seeds: *mut u64) {
    let seed = &mut *seeds.add(get_global_id(0));
    for _ in 0..(*seed & 7) {
        let product = *seed as u128 * 0xA076_1D64_78BD_642F;
        let folded = (product >> 64) as u64 ^ product as u64;
        *seed = folded.checked_add(*seed).unwrap_or_else(|| folded.swap_bytes().rotate_left(9));
    }
}

/// Atomics with several orderings.
#[no_mangle]
pub unsafe extern "C" fn mark_buckets(keys: *const u32, table: &[AtomicU32; 9]) {
    let key = *keys.add(get_global_id(0));
    table[key as usize % 4].fetch_add(key.count_ones(), Ordering::Relaxed);
    table[4 + key as usize % 4].fetch_max(key, Ordering::AcqRel);
    table[8].fetch_sub(1, Ordering::SeqCst);
}
