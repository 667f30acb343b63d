//! Orders the work of different streams on one block of memory.
//!
//! Memory that stays on one stream costs no event. The first time that it changes streams, the new
//! one waits for all that the old one holds. From then on an event marks the end of each use, so
//! that a pipeline of copies and kernels overlaps.

use std::sync::Arc;

use crate::block::Block;
use crate::capture::{KeptBlock, Queue, lock};
use crate::sys::{Hip, abi, call};
use crate::{HipEvent, HipStream, Result};

/// A block keeps the streams that have used it, so their number needs a bound.
const MOST_STREAMS: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Read,
    Write,
}

/// One stream's work on a block.
struct Use {
    stream: HipStream,
    access: Access,
    end: Option<HipEvent>,
    /// Whether `end` was recorded after the last of that work.
    is_marked: bool,
}

/// The last write to a block and the reads since, one entry for each stream.
#[derive(Default)]
pub(crate) struct Uses {
    each: Vec<Use>,
    marks_ends: bool,
}

impl Use {
    fn mark(&mut self, hip: &Hip) -> Result<&HipEvent> {
        let end = match &mut self.end {
            Some(end) => end,
            end => end.insert(HipEvent::new(self.stream.context(), abi::EVENT_DISABLE_TIMING)?),
        };
        if !self.is_marked {
            let _current = self.stream.context().bind()?;
            // SAFETY: both handles are live.
            unsafe { call!(hip, hipEventRecord(end.as_raw(), self.stream.as_raw())) }?;
            self.is_marked = true;
        }
        Ok(end)
    }

    /// Holds the later work of `stream` back until this is over.
    fn precede(&mut self, hip: &Hip, stream: &HipStream) -> Result<()> {
        let end = self.mark(hip)?.as_raw();
        // SAFETY: both handles are live.
        unsafe { call!(hip, hipStreamWaitEvent(stream.as_raw(), end, 0)) }
    }
}

impl Uses {
    /// For memory that the host waits for.
    pub fn marked() -> Self {
        Self { marks_ends: true, ..Self::default() }
    }

    /// Notes work that the queue is about to get. If `orders`, the stream first waits for what
    /// conflicts with it, unless that `is_over`.
    fn add(
        &mut self,
        queue: &Queue,
        mut access: Access,
        orders: bool,
        is_over: impl Fn(&Use) -> Result<bool>,
    ) -> Result<()> {
        let is_own = |other: &Use| other.stream.is(queue.stream);
        let follow = |other: &mut Use| match is_over(other)? {
            true => Ok(()),
            false => other.precede(&queue.hip, queue.stream),
        };
        // A stream that is listed has waited for the last write.
        let is_new = !self.each.iter().any(is_own);
        if orders && access == Access::Write {
            for other in self.each.iter_mut().filter(|other| !is_own(other)) {
                follow(other)?;
                self.marks_ends = true;
            }
            self.each.retain(is_own);
        } else if orders && is_new {
            self.each
                .iter_mut()
                .filter(|other| other.access == Access::Write)
                .try_for_each(follow)?;
        }
        if is_new && self.each.len() >= MOST_STREAMS {
            // Once it has waited for the oldest, this stream stands for both.
            follow(&mut self.each[0])?;
            access = access.max(self.each.remove(0).access);
        }
        match self.each.iter_mut().find(|other| is_own(other)) {
            Some(own) => (own.access, own.is_marked) = (own.access.max(access), false),
            None => {
                let stream = queue.stream.clone();
                self.each.push(Use { stream, access, end: None, is_marked: false });
            }
        }
        Ok(())
    }

    /// Holds the later work of `stream` back until all of these are over. Not during a capture.
    pub fn precede(&mut self, hip: &Hip, stream: &HipStream) -> Result<()> {
        let mut others = self.each.iter_mut().filter(|other| !other.stream.is(stream));
        others.try_for_each(|other| other.precede(hip, stream))
    }
}

impl Queue<'_> {
    /// Comes before work on `block`. Unless it `orders`, the caller keeps the streams in order.
    pub fn begin_use(&self, block: &Arc<Block>, access: Access, orders: bool) -> Result<()> {
        let Some(mut kept) = self.kept()? else {
            return lock(&block.uses)
                .add(self, access, orders, |other| self.captures(&other.stream));
        };
        let new = || KeptBlock { block: block.clone(), access, uses: Uses::default() };
        let kept = kept.blocks.entry(Arc::as_ptr(block).addr()).or_insert_with(new);
        kept.access = kept.access.max(access);
        kept.uses.add(self, access, orders, |_| Ok(false))
    }

    /// Comes after that work is queued. Leaving it out only costs overlap.
    pub fn end_use(&self, block: &Block) -> Result<()> {
        let mut uses = lock(&block.uses);
        if !uses.marks_ends || self.is_captured()? {
            return Ok(());
        }
        let Some(own) = uses.each.iter_mut().find(|own| own.stream.is(self.stream)) else {
            return Ok(());
        };
        // Another thread may have marked it before our work was queued.
        own.is_marked = false;
        own.mark(&self.hip).map(drop)
    }

    /// Waits on the host until no stream has work left on `block`.
    pub fn wait_until_idle(&self, block: &Block) -> Result<()> {
        for each in &mut lock(&block.uses).each {
            if !self.captures(&each.stream)? {
                // SAFETY: the handle is live.
                unsafe { call!(&self.hip, hipEventSynchronize(each.mark(&self.hip)?.as_raw())) }?;
            }
        }
        Ok(())
    }
}
