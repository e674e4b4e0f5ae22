//! Returns unused memory to the operating system. These functions do nothing on unsupported platforms.

use std::ptr::NonNull;

use memmap2::Mmap;

/// Disables glibc's dynamic thresholds. They let each thread retain twice the largest block ever freed, which here is a
/// model file, and [`trim_heap`] does not release that memory.
pub fn configure_allocator() {
    // SAFETY: `mallopt` takes no pointers.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        // Large enough that the logits of the longest draft are allocated on the heap.
        const THRESHOLD_BYTES: i32 = 4 << 20;
        libc::mallopt(libc::M_MMAP_THRESHOLD, THRESHOLD_BYTES);
        libc::mallopt(libc::M_TRIM_THRESHOLD, THRESHOLD_BYTES);
    }
}

/// Releases the freed memory that the allocator retains.
pub fn trim_heap() {
    // SAFETY: `malloc_trim` takes no pointers and is thread-safe.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}

/// Releases the resident pages of `mapping`. They are read from its file again on the next access.
///
/// # Safety
///
/// `mapping` must be backed by a file that is never modified.
pub unsafe fn release_mapped_pages(mapping: &Mmap) {
    cfg_select! {
        // SAFETY: the file is not modified, so the pages have the same content when they are read again.
        unix => { _ = unsafe { mapping.unchecked_advise(memmap2::UncheckedAdvice::DontNeed) }; }
        _ => { _ = mapping; }
    }
}

/// A non-owning pointer to a buffer whose pages can be discarded.
pub struct DiscardableRegion(NonNull<[f32]>);

// SAFETY: the pointer is dereferenced only by `discard_from`, whose caller guarantees exclusive access.
unsafe impl Send for DiscardableRegion {}

impl DiscardableRegion {
    pub fn new(values: &mut [f32]) -> Self {
        Self(values.into())
    }

    /// Discards the whole pages from element `start` to the end. They read as zeros, and use no memory until they are
    /// written again.
    ///
    /// # Safety
    ///
    /// The buffer must still be allocated, and nothing else may be accessing it.
    pub unsafe fn discard_from(&mut self, start: usize) {
        #[repr(align(4096))]
        #[expect(dead_code, reason = "only its size and alignment matter")]
        struct Page([f32; 1024]);
        // SAFETY: `pages` is within the buffer. With another page size, `madvise` would round the length up beyond the
        // buffer, so it is not called.
        #[cfg(target_os = "linux")]
        unsafe {
            let pages = self.0.as_mut()[start..].align_to_mut::<Page>().1;
            if libc::sysconf(libc::_SC_PAGESIZE) == size_of::<Page>() as libc::c_long {
                libc::madvise(pages.as_mut_ptr().cast(), size_of_val(pages), libc::MADV_DONTNEED);
            }
        }
    }
}
