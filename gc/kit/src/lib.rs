//! Parts that collectors are built from.
