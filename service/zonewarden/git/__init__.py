"""Git: sources, mirrors, first-parent walks, trees and diffs."""
