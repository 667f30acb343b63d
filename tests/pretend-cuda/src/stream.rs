//! Streams, events and graphs. All work is over by the time its call returns.

use std::ffi::{c_int, c_uint};
use std::time::Instant;

use crate::pointers::Out;
use crate::state::{Driver, Handle, Stream};
use crate::status::*;

impl Driver {
    /// Waiting for a stream ruins its capture.
    pub fn synchronize(&mut self, stream: Handle) -> Result {
        match self.stream(stream)?.and_then(|stream| stream.capture.as_mut()) {
            Some(capture) => {
                *capture = Err(STREAM_CAPTURE_INVALIDATED);
                Err(STREAM_CAPTURE_UNSUPPORTED)
            }
            None => Ok(()),
        }
    }
}

exports! {
    driver;

    fn cuStreamCreate(stream: Out<Handle>, _flags: c_uint) {
        let context = driver.context()?;
        stream.set(driver.streams.add(Stream { context, capture: None }))
    }

    fn cuStreamDestroy_v2(stream: Handle) {
        driver.streams.remove(stream).map(drop)
    }

    #[also(cuStreamSynchronize_ptsz)]
    fn cuStreamSynchronize(stream: Handle) {
        driver.synchronize(stream)
    }

    fn cuStreamWaitEvent(stream: Handle, event: Handle, _flags: c_uint) {
        driver.stream(stream)?;
        driver.events.get(event).map(drop)
    }

    #[also(cuStreamBeginCapture_v2_ptsz)]
    fn cuStreamBeginCapture_v2(stream: Handle, _mode: c_int) {
        let stream = driver.stream(stream)?.ok_or(STREAM_CAPTURE_UNSUPPORTED)?;
        require(stream.capture.is_none(), ILLEGAL_STATE)?;
        stream.capture = Some(Ok(Vec::new()));
        Ok(())
    }

    #[also(cuStreamEndCapture_ptsz)]
    fn cuStreamEndCapture(stream: Handle, graph: Out<Handle>) {
        let capture = driver.stream(stream)?.and_then(|stream| stream.capture.take());
        graph.set(0)?;
        graph.set(driver.graphs.add(capture.ok_or(ILLEGAL_STATE)??))
    }

    #[also(cuStreamIsCapturing_ptsz)]
    fn cuStreamIsCapturing(stream: Handle, status: Out<c_int>) {
        status.set(match driver.stream(stream)?.and_then(|stream| stream.capture.as_ref()) {
            None => 0,
            Some(Ok(_)) => 1,
            Some(Err(_)) => 2,
        })
    }

    fn cuGraphInstantiateWithFlags(executable: Out<Handle>, graph: Handle, _flags: u64) {
        let nodes = driver.graphs.get(graph)?.clone();
        executable.set(driver.graphs.add(nodes))
    }

    #[also(cuGraphLaunch_ptsz)]
    fn cuGraphLaunch(graph: Handle, stream: Handle) {
        let nodes = driver.graphs.get(graph)?.clone();
        nodes.into_iter().try_for_each(|node| driver.enqueue(stream, node))
    }

    #[also(cuGraphExecDestroy)]
    fn cuGraphDestroy(graph: Handle) {
        driver.graphs.remove(graph).map(drop)
    }

    fn cuEventCreate(event: Out<Handle>, _flags: c_uint) {
        driver.context()?;
        event.set(driver.events.add(None))
    }

    fn cuEventDestroy_v2(event: Handle) {
        driver.events.remove(event).map(drop)
    }

    fn cuEventRecord(event: Handle, stream: Handle) {
        driver.stream(stream)?;
        *driver.events.get(event)? = Some(Instant::now());
        Ok(())
    }

    #[also(cuEventQuery)]
    fn cuEventSynchronize(event: Handle) {
        driver.context()?;
        driver.events.get(event).map(drop)
    }

    // With no `_v2`, as before CUDA 12.8.
    fn cuEventElapsedTime(milliseconds: Out<f32>, start: Handle, end: Handle) {
        let mut recorded = |event| driver.events.get(event)?.ok_or(INVALID_HANDLE);
        milliseconds.set(recorded(end)?.duration_since(recorded(start)?).as_secs_f32() * 1e3)
    }
}
