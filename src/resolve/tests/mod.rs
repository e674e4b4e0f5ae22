mod cpp;
mod files;
mod fixture;
mod properties;
mod python;
