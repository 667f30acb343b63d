//! The errors in clang's messages.

/// One error, with its notes.
pub(super) struct Failure<'l> {
    pub message: &'l str,
    /// The line and column in the program of the error, then of each step that instantiated it.
    pub places: Vec<(usize, usize)>,
    /// Where the declaration that it clashes with is, if there is one: `Some(None)` is hiprtc's own.
    pub earlier: Option<Option<(usize, usize)>>,
}

/// `file` is the name under which the program was compiled.
pub(super) fn failures<'l>(log: &'l str, file: &str) -> Vec<Failure<'l>> {
    let mut found: Vec<Failure> = Vec::new();
    for line in log.lines() {
        let place = |before: &str| {
            let (line, column) = before.split_once(file)?.1.strip_prefix(':')?.split_once(':')?;
            line.parse().ok().zip(column.parse().ok())
        };
        let error = line.split_once(": error: ").or_else(|| line.split_once(": fatal error: "));
        if let Some((before, message)) = error {
            found.push(Failure { message, places: Vec::from_iter(place(before)), earlier: None });
        } else if let Some((before, note)) = line.split_once(": note: ")
            && let Some(failure) = found.last_mut()
        {
            if note.starts_with("previous ") {
                failure.earlier = Some(place(before));
            } else if ["in ", "while ", "called by"].iter().any(|start| note.starts_with(start)) {
                failure.places.extend(place(before));
            }
        }
    }
    found
}

/// The header that a failed preprocessing could not find, if it is one that the source can do
/// without: a library's, and not one of its own that somebody forgot to pass.
pub fn missing_library_header(log: &str) -> Option<&str> {
    const LIBRARIES: [&str; 8] =
        ["cub/", "cublas", "cuda/", "curand", "cute/", "cutlass/", "mma.h", "thrust/"];
    let name = log.split_once("' file not found")?.0.rsplit_once('\'')?.1;
    let is_library =
        log.contains(&format!("<{name}>")) || LIBRARIES.iter().any(|start| name.starts_with(start));
    (is_library && !name.contains("..") && !name.starts_with('/')).then_some(name)
}
