//! Every log here is synthetic.
