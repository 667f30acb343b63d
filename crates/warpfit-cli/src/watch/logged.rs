//! A launch that the static runtime of CUDA 12.9 refused, as far as its log tells.

use warpfit_watch::wire::word;

/// What the file of such a runtime holds.
pub const SIGN: &str = "Grid Dimensions (%u";
pub const ERROR: &str = "cudaErrorInvalidConfiguration";
const STATUS: u64 = 9;

/// The launch's words, and the kernel's launch bounds if they were the cause. The message has the
/// grid or the block, and the other is taken to be 1.
pub fn launch(message: &str) -> Option<(Vec<u64>, Option<u64>)> {
    let after = |start: &str| {
        let digits = message.split_once(start)?.1.split(|c: char| !c.is_ascii_digit());
        Some(digits.filter_map(|digits| digits.parse().ok()).collect::<Vec<u64>>())
    };
    let mut words = vec![0; word::INPUTS];
    words[word::GRID..word::BLOCK + 3].fill(1);
    words[word::STATUS] = STATUS;
    for (start, at) in [("Grid Dimensions", word::GRID), ("Block Dimensions", word::BLOCK)] {
        if let Some(numbers) = after(start) {
            words[at..at + 3].copy_from_slice(numbers.get(..3)?);
            return Some((words, None));
        }
    }
    words[word::BLOCK] = *after("Total threads per block")?.first()?;
    Some((words, after("nvcc-set limit of").and_then(|numbers| numbers.first().copied())))
}

#[cfg(test)]
mod tests {
    use super::launch;

    #[test]
    fn each_of_the_runtimes_messages_gives_its_figures() {
        let figures = |message| launch(message).map(|(words, bound)| (words[..6].to_vec(), bound));
        let tall =
            "[12:00:01][7][CUDA][E] Grid Dimensions (8,70000,1) exceed (2147483647,65535,65535)";
        assert_eq!(figures(tall), Some((vec![8, 70_000, 1, 1, 1, 1], None)));
        assert_eq!(
            figures("Block Dimensions (0,1,1) include"),
            Some((vec![1, 1, 1, 0, 1, 1], None))
        );
        let bounded = "Total threads per block 512 exceeds nvcc-set limit of 256";
        assert_eq!(figures(bounded), Some((vec![1, 1, 1, 512, 1, 1], Some(256))));
        assert_eq!(figures("Grid Dimensions (1,"), None);
    }
}
