//! Large buffers. Touching a volume's pages for the first time costs more than most steps do, unless they are huge
//! pages.

/// An empty `Vec` with room for `len` values.
pub fn with_capacity<T>(len: usize) -> Vec<T> {
    prefer_huge_pages(Vec::with_capacity(len))
}

/// Asks Linux to back a buffer that has not been written yet with huge pages, as NumPy does.
pub fn prefer_huge_pages<T>(buffer: Vec<T>) -> Vec<T> {
    #[cfg(target_os = "linux")]
    {
        const HUGE_PAGE: usize = 2 << 20;
        let start = buffer.as_ptr().cast::<u8>();
        let bytes = buffer.capacity() * size_of::<T>();
        if bytes >= 2 * HUGE_PAGE {
            let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
            let start = start.wrapping_add(skipped).cast_mut().cast();
            let len = (bytes - skipped) / HUGE_PAGE * HUGE_PAGE;
            #[allow(unsafe_code)]
            // SAFETY: the range is aligned and lies within the buffer's allocation. This advice changes no contents.
            let _ = unsafe { libc::madvise(start, len, libc::MADV_HUGEPAGE) };
        }
    }
    buffer
}
